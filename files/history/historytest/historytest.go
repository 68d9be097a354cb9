// Package historytest makes random changes to a folder, and describes one exactly.
package historytest

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

// Setup is a shell script that fills the current folder with something of every kind.
const Setup = `mkdir -p a/b/c d/e "f g" .vscode d/.idea
for f in x y a/x a/b/y a/b/c/z d/x d/e/y "f g/z" .vscode/x d/.idea/y d/.env; do echo "original $f" > "$f"; done
head -c 300000 /dev/zero > a/big; : > d/empty; chmod 755 a/x; chmod 600 d/x; chmod 750 d/e
ln -s x link; ln -s ../d a/way; ln -s nowhere d/broken
`

var (
	folders = []string{".", ".", "a", "a/b", "a/b/c", "d", "d/e", "f g", "n", "n/m", ".vscode", "d/.idea"}
	names   = []string{"x", "y", "z", "big", "empty", "link", "broken", "a", "b", "d", "e", "n", "m", ".envrc", ".vscode"}
	// Each takes two paths and a number. Many fail, which is part of the test.
	operations = []string{
		`echo %[3]d > %[1]s`, `echo %[3]d > %[1]s`, `echo %[3]d >> %[1]s`, `printf %[3]d | dd of=%[1]s bs=1 seek=3 conv=notrunc`,
		`truncate -s %[3]d %[1]s`, `rm -f %[1]s`, `rm -rf %[1]s`, `mkdir %[1]s`, `mkdir -p %[1]s/n`, `rmdir %[1]s`,
		`mv -T %[1]s %[2]s`, `mv -T %[1]s %[2]s`, `mv -T %[1]s %[2]s`, `cp -RT %[1]s %[2]s`, `ln -sfT x%[3]d %[1]s`,
		`chmod 7%[4]s %[1]s`, `touch %[1]s`, `echo %[3]d > %[1]s.tmp && mv -T %[1]s.tmp %[1]s`,
		`(exec 3>> %[1]s && mv -T %[1]s %[2]s && echo %[3]d >&3)`,
	}
)

// Script returns a shell script of count operations on what [Setup] makes. It prints whether each succeeded.
func Script(seed uint64, count int) string {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(list []string) string { return list[random.IntN(len(list))] }
	path := func() string { return "'" + pick(folders) + "/" + pick(names) + "'" }
	var script strings.Builder
	for range count {
		from, to := path(), path()
		// How far cp gets with a folder into itself depends on the order of a listing.
		for strings.HasPrefix(strings.TrimPrefix(to[1:], "./"), strings.TrimPrefix(from[1:len(from)-1], "./")+"/") {
			to = path()
		}
		line := strings.NewReplacer(
			"%[1]s", from, "%[2]s", to, "%[3]d", fmt.Sprint(random.IntN(1000)), "%[4]s", pick([]string{"00", "44", "55"}),
		).Replace(pick(operations))
		fmt.Fprintf(&script, "if { %s; } 2> /dev/null; then printf y; else printf n; fi\n", line)
	}
	return script.String()
}

// Listing is a shell script that prints the current folder as a command sees it.
const Listing = `find . -mindepth 1 -printf '%p %y %m %l\n' | sort; find . -type f ! -name .env -print0 | sort -z | xargs -0r cksum`

// Describe has a line for each entry below dir, with its mode and its contents or target.
func Describe(dir string) string {
	var text strings.Builder
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Name() == "node_modules" || entry.Name() == ".git" {
			return filepath.SkipDir
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		target, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			content, _ := os.ReadFile(path)
			target = fmt.Sprintf("%.20q %.6x", content, sha256.Sum256(content))
		}
		fmt.Fprintln(&text, "."+strings.TrimPrefix(path, dir), info.Mode(), target)
		return nil
	})
	if err != nil {
		fmt.Fprintln(&text, err)
	}
	return text.String()
}

// Difference returns the lines that only one of two descriptions has, or nothing.
func Difference(want, got string) (text string) {
	for sign, pair := range map[string][2]string{"want ": {want, got}, "got  ": {got, want}} {
		for line := range strings.Lines(pair[0]) {
			if !strings.Contains("\n"+pair[1], "\n"+line) {
				text += sign + line
			}
		}
	}
	return text
}
