package panics

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// unguarded has the beginnings of the paths whose goroutines need no guard.
var unguarded = []string{
	// These run in other processes.
	"internal/reach/", "selftest/", "vmm/share/",
	// These serve the whole helper, and no one project.
	"helper/helper.go", "helper/socket.go", "helper/viewer/", "helper/sandbox/manager.go", "helper/sandbox/memory.go", "network/calllog/",
	// These only wait for a child process, or pass on events.
	"vmm/child.go", "vmm/qemu/", "vmm/process/driver_linux.go", "files/watch/source_", "files/locks/notices.go", "ui/streams.go",
	"internal/panics/",
}

// harmless matches the calls that a goroutine may make with no guard.
var harmless = regexp.MustCompile(`(?i)(^|\.)(cancel|stop|close|detach|withdraw|lock|unlock|delete|leave|cause|report|notify|tell|notices\.send)$`)

func TestEveryGoroutineOfTheHelperRecovers(t *testing.T) {
	const format = `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	out, err := exec.Command("go", "list", "-deps", "-f", format, "../../cmd/fend-helper").Output()
	root, _ := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	files, guarded := token.NewFileSet(), 0
	for path := range strings.Lines(string(out)) {
		path = strings.TrimSpace(path)
		if path == "" || slices.ContainsFunc(unguarded, func(prefix string) bool { return strings.HasPrefix(path, root+"/"+prefix) }) {
			continue
		}
		file, err := parser.ParseFile(files, path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		ast.Inspect(file, func(node ast.Node) bool {
			work := goroutineOf(node)
			switch calls := callsIn(work); {
			case slices.ContainsFunc(calls, func(name string) bool { return strings.HasPrefix(name, "panics.") }):
				guarded++
			case slices.ContainsFunc(calls, func(name string) bool { return !harmless.MatchString(name) }):
				t.Errorf("%s: a panic in this goroutine would end every project's sandbox; use package panics", files.Position(node.Pos()))
			}
			return true
		})
	}
	if guarded == 0 {
		t.Error("found no guarded goroutine")
	}
}

// goroutineOf returns what a node runs in a new goroutine, or nil.
func goroutineOf(node ast.Node) ast.Expr {
	switch node := node.(type) {
	case *ast.GoStmt:
		return node.Call
	case *ast.CallExpr:
		if name := types.ExprString(node.Fun); strings.HasSuffix(name, ".Go") || strings.HasSuffix(name, ".AfterFunc") {
			return &ast.CallExpr{Fun: node.Args[len(node.Args)-1]}
		}
	}
	return nil
}

func callsIn(work ast.Expr) (names []string) {
	if work == nil {
		return nil
	}
	ast.Inspect(work, func(node ast.Node) bool {
		if call, ok := node.(*ast.CallExpr); ok {
			if _, literal := call.Fun.(*ast.FuncLit); !literal {
				names = append(names, types.ExprString(call.Fun))
			}
		}
		return true
	})
	return names
}
