package code

import (
	"bytes"
	"encoding/json"
	"path"
	"strings"
)

func (a *analysis) resolveScript(u *unit, name string, found *resolution) {
	// An ES import is a URL, in which these mean something else than in a path.
	if !within(name, ".", "/") && !within(name, "..", "/") || strings.ContainsAny(name, `%?#\`) {
		return
	}
	for _, file := range a.files.scriptsAt(path.Join(u.dir, name)) {
		switch path.Ext(file) {
		case ".json":
			found.modules = anything
		case ".node", ".wasm":
			found.opaque = file
		default:
			found.files = append(found.files, file)
		}
	}
}

// scriptsAt returns every file that Node, or a TypeScript runner, might load for a path. They differ in which
// they prefer.
func (f *files) scriptsAt(name string) []string {
	found := f.withExtensions(name)
	if !f.isDir(name) {
		return found
	}
	var main string
	if content, err := readFile(f.fsys, path.Join(name, "package.json")); err == nil {
		_ = json.Unmarshal([]byte(manifestSection(content, "main")), &main) // it may be absent
	}
	if main = path.Join(name, main); main != name {
		found = append(found, f.withExtensions(main)...)
		found = append(found, f.withExtensions(path.Join(main, "index"))...)
	}
	return append(found, f.withExtensions(path.Join(name, "index"))...)
}

func (f *files) withExtensions(name string) []string {
	candidates := []string{name}
	for extension := range strings.FieldsSeq(".js .mjs .cjs .jsx .ts .mts .cts .tsx .d.ts .json .node") {
		candidates = append(candidates, name+extension)
	}
	if LangOf(name) == JavaScript { // TypeScript imports a.ts as a.js
		extension := path.Ext(name)
		typed := strings.TrimSuffix(name, extension) + strings.Replace(extension, "js", "ts", 1)
		candidates = append(candidates, typed, typed+"x")
	}
	var found []string
	for _, candidate := range candidates {
		if f.isFile(candidate) {
			found = append(found, candidate)
		}
	}
	return found
}

// manifestSection returns the JSON under one key of a package.json.
func manifestSection(content []byte, key string) string {
	var manifest map[string]json.RawMessage
	_ = json.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), &manifest) // Node refuses a broken one
	return string(manifest[key])
}
