package importrules

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// mayWord are the folders whose source may build a notice or spell out a fend command.
var mayWord = []string{
	"internal/facts", "internal/wire",
	// The clients.
	"cli", "app", "ui", "selftest", "guest-agent/nested", "internal/reach", "internal/service",
	// The comments of the file that `fend init` writes.
	"config/starter",
	// What is no part of the product.
	"tools", "e2e", "bench", "examples",
}

// fendCommand matches "fend" before a flag or a subcommand, or at the start of quoted code that goes on.
var fendCommand = regexp.MustCompile("`fend |" + `\bfend (--?[a-z]|(audit|changes|clean|daemon|doctor|hook|init|log|net|secret|selftest|setup|status|stop|tool|trust|ui|undo|vars)\b)`)

// strayMessages returns the places outside mayWord that build an api.Notice or spell out a fend command.
func strayMessages(t *testing.T, tree fs.FS) (found []string) {
	t.Helper()
	files := token.NewFileSet()
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (slices.Contains(mayWord, name) || slices.Contains([]string{".git", "node_modules", "testdata"}, entry.Name())):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || strings.HasSuffix(name, ".pb.go"):
			return nil
		}
		source, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(files, name, source, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if isMessage(node) {
				found = append(found, files.Position(node.Pos()).String())
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func isMessage(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.BasicLit:
		return node.Kind == token.STRING && fendCommand.MatchString(node.Value)
	case *ast.CompositeLit:
		return isNotice(node.Type)
	}
	return false
}

// isNotice reports whether a type is api.Notice, or a list of them.
func isNotice(expr ast.Expr) bool {
	switch expr := expr.(type) {
	case *ast.ArrayType:
		return isNotice(expr.Elt)
	case *ast.StarExpr:
		return isNotice(expr.X)
	case *ast.SelectorExpr:
		pkg, ok := expr.X.(*ast.Ident)
		return ok && pkg.Name == "api" && expr.Sel.Name == "Notice"
	}
	return false
}

func TestOnePackageWordsTheMessages(t *testing.T) {
	for _, place := range strayMessages(t, os.DirFS(root)) {
		t.Errorf("%s builds a notice or spells out a fend command: use a fact or a remedy from internal/facts", place)
	}
}

func TestStrayMessagesAreCaught(t *testing.T) {
	got := strayMessages(t, fstest.MapFS{
		"helper/command.go": {Data: []byte(`package p; var _ = "try fend net allow"`)},
		"helper/list.go":    {Data: []byte(`package p; var _ = []*api.Notice{{}}`)},
		"helper/notice.go":  {Data: []byte(`package p; var _ = &api.Notice{}`)},
		"helper/prose.go":   {Data: []byte(`package p; var _ = "fend tries again" // see fend doctor`)},
		"cli/client.go":     {Data: []byte(`package p; var _ = "run fend doctor"`)},
	})
	if want := []string{"helper/command.go:1:20", "helper/list.go:1:20", "helper/notice.go:1:21"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
