// Package packument reads and edits what an npm registry says about one package.
// Start with [Parse]. A document can be tens of megabytes long, so it is never
// decoded whole, and an edited one is made of slices of the original.
package packument

import (
	"encoding/json"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/fend-dev/fend/ecosystem/lockfile"
)

// The media types of a document. The abbreviated form lacks the time of each version.
const (
	Abbreviated = "application/vnd.npm.install-v1+json"
	Full        = "application/json"
)

// RevalidateEnv makes bun ask the registry before it reuses a document. By
// default it reuses one for five minutes, whatever Cache-Control says.
var RevalidateEnv = map[string]string{"BUN_MANIFEST_CACHE": "1"}

// A Document is a registry's answer about a package, or about one version of it.
// It is not safe for concurrent use.
type Document struct {
	// Modified is when the package last changed, or zero if the document does not say.
	Modified time.Time
	// Times has when each version was published. It is empty in the abbreviated form.
	Times map[string]time.Time
	// Tags maps each tag, such as "latest", to a version.
	Tags map[string]string
	// Version is set if the document describes only that version.
	Version string

	members  []member
	versions gjson.Result
	// manifests are the members of versions, once they have been needed.
	manifests []member
}

type member struct{ key, value gjson.Result }

func membersOf(object gjson.Result) (members []member) {
	if object.IsObject() {
		object.ForEach(func(key, value gjson.Result) bool {
			members = append(members, member{key, value})
			return true
		})
	}
	return members
}

// Parse reads what it can. Text that is not a JSON object gives a document with no versions.
func Parse(text string) *Document {
	d := &Document{Times: map[string]time.Time{}, Tags: map[string]string{}}
	d.members = membersOf(gjson.Parse(strings.TrimPrefix(text, "\uFEFF")))
	for _, m := range d.members {
		switch m.key.Str {
		case "versions":
			d.versions = m.value
		case "version":
			d.Version = m.value.Str
		case "modified":
			d.Modified, _ = time.Parse(time.RFC3339, m.value.Str)
		case "dist-tags":
			for _, tag := range membersOf(m.value) {
				d.Tags[strings.Clone(tag.key.Str)] = strings.Clone(tag.value.Str)
			}
		case "time":
			for _, entry := range membersOf(m.value) {
				published, err := time.Parse(time.RFC3339, entry.value.Str)
				if err == nil && entry.key.Str != "created" && entry.key.Str != "modified" {
					d.Times[strings.Clone(entry.key.Str)] = published
				}
			}
		}
	}
	if d.versions.IsObject() {
		d.Version = ""
	}
	return d
}

func (d *Document) all() []member {
	if d.manifests == nil {
		d.manifests = membersOf(d.versions)
	}
	return d.manifests
}

// Index returns the versions and tags. It shares no memory with the document's text.
func (d *Document) Index() Index {
	index := Index{Tags: d.Tags}
	for _, m := range d.all() {
		index.Versions = append(index.Versions, strings.Clone(m.key.Str))
	}
	return index
}

// A Manifest is the part of one version's package.json that ties it to other releases.
type Manifest struct {
	Pins []Pin
	// ForPlatform is true if the version is only for some systems or processors.
	ForPlatform bool
}

var exactVersion = regexp.MustCompile(`^\d+\.\d+\.\d+(-[\w.-]+)?$`)

// A Pin is a dependency on exactly one version. A range that starts at the
// dependent's own version counts too, since that is how a monorepo ties its packages.
type Pin struct {
	Name, Version string
	Optional      bool
}

// Manifests returns those of the versions that wanted accepts.
func (d *Document) Manifests(wanted func(version string) bool) map[string]Manifest {
	manifests := map[string]Manifest{}
	for _, m := range d.all() {
		if wanted(m.key.Str) {
			manifests[strings.Clone(m.key.Str)] = readManifest(m.key.Str, m.value)
		}
	}
	return manifests
}

func readManifest(own string, object gjson.Result) (manifest Manifest) {
	for _, field := range membersOf(object) {
		switch field.key.Str {
		case "os", "cpu":
			manifest.ForPlatform = true
		case "dependencies", "optionalDependencies", "peerDependencies":
			for _, dependency := range membersOf(field.value) {
				name, version, fromRegistry := lockfile.Unalias(dependency.key.Str, dependency.value.Str)
				if strings.TrimLeft(version, "^~") == own {
					version = own
				}
				if fromRegistry && exactVersion.MatchString(version) {
					manifest.Pins = append(manifest.Pins, Pin{strings.Clone(name), strings.Clone(version), field.key.Str == "optionalDependencies"})
				}
			}
		}
	}
	return manifest
}

// Without returns the document without some versions and with tags as its dist-tags, and its
// length. Everything else keeps its bytes and its order.
func (d *Document) Without(removed func(version string) bool, tags map[string]string) (text io.Reader, size int64) {
	var parts []io.Reader
	write := func(pieces ...string) {
		for _, piece := range pieces {
			parts, size = append(parts, strings.NewReader(piece)), size+int64(len(piece))
		}
	}
	writeKept := func(members []member) {
		separator := ""
		write("{")
		for _, m := range members {
			if !removed(m.key.Str) {
				write(separator+m.key.Raw+":", m.value.Raw)
				separator = ","
			}
		}
		write("}")
	}
	separator := ""
	write("{")
	for _, m := range d.members {
		write(separator + m.key.Raw + ":")
		separator = ","
		switch m.key.Str {
		case "versions":
			writeKept(d.all())
		case "time":
			writeKept(membersOf(m.value))
		case "dist-tags":
			encoded, _ := json.Marshal(tags) // strings always marshal
			write(string(encoded))
		default:
			write(m.value.Raw)
		}
	}
	write("}")
	return &joined{io.MultiReader(parts...)}, size
}

// joined fills each read, so that thousands of short parts do not become as many writes to the network.
type joined struct{ parts io.Reader }

func (j *joined) Read(p []byte) (int, error) {
	n, err := io.ReadFull(j.parts, p)
	if n > 0 {
		return n, nil
	}
	return 0, err
}
