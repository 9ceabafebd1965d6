package code

import (
	"path"
	"slices"
	"strings"
)

const goValued = `-C -p -o -tags -mod -modfile -overlay -exec -toolexec -vettool -ldflags -gcflags -asmflags -buildmode -pkgdir -pgo -vet
	-run -skip -bench -benchtime -fuzz -fuzztime -count -cpu -parallel -timeout -shuffle -list -covermode -coverpkg
	-coverprofile -cpuprofile -memprofile -blockprofile -mutexprofile -trace -outputdir`

// golang adds what "go run" or "go test" would run. The other subcommands name no code to run, but for generate.
func (n *namer) golang(args []string) bool {
	n.lang = Go
	args = slices.Clone(args)
	for i, word := range args {
		if len(word) > 2 && strings.HasPrefix(word, "--") {
			args[i] = word[1:]
		}
	}
	early, args := splitOptions(args, "-C", true)
	if len(args) == 0 || !isOneOf(args[0], "run test generate") {
		return false
	}
	if args[0] == "generate" {
		n.unknown("go generate runs commands from comments, which cannot be checked", "Run each of those commands directly.")
		return true
	}
	tests := args[0] == "test"
	if end := slices.Index(args, "-args"); end >= 0 && tests {
		args = args[:end]
	}
	options, words := splitOptions(args[1:], goValued, !tests)
	for _, o := range append(early, options...) {
		if o.name == "-C" {
			dir, inside := n.locate(o.value)
			if n.program.Dir = dir; !inside {
				n.notFound(o.value)
				return true
			}
		}
		if isOneOf(o.name, "-exec -toolexec -vettool -overlay -modfile") || o.name == "-ldflags" && strings.Contains(o.value, "extld") {
			n.unknownOption(o.name)
		}
	}
	if len(words) == 0 {
		words = []string{"."}
	}
	for i, word := range words {
		if !tests && i > 0 && (LangOf(word) != Go || LangOf(words[0]) != Go) {
			break // the program's own arguments
		}
		n.goTarget(word, tests)
	}
	return true
}

func (n *namer) goTarget(word string, tests bool) {
	pattern, recursive := strings.CutSuffix(word, "/...")
	name, inside := n.locate(pattern)
	if LangOf(word) != Go && !strings.HasPrefix(word, ".") && !path.IsAbs(word) { // an import path
		root, module := n.goModule(n.program.Dir)
		name, inside = path.Join(root, strings.TrimPrefix(pattern, module)), module != "" && within(pattern, module, "/")
	}
	if inside && LangOf(name) == Go && n.addExisting(name) {
		return
	}
	if !inside || !n.isDir(name) {
		n.notFound(word)
		return
	}
	dirs := []string{name}
	if recursive {
		files, err := n.below(name, func(file string) bool {
			return LangOf(file) == Go && !slices.ContainsFunc(strings.Split(strings.TrimPrefix(file, name+"/"), "/"), func(part string) bool {
				return part == "testdata" || part[0] == '_'
			})
		})
		if err != nil {
			n.program.Findings = append(n.program.Findings, overLimit(err.Error()))
		}
		for _, file := range files {
			dirs = append(dirs, path.Dir(file))
		}
	}
	for _, dir := range slices.Compact(dirs) {
		sources, opaque := n.goPackage(dir, tests)
		if n.addFiles(sources...); opaque != "" {
			n.unknown("the package would link "+opaque+", which cannot be checked", opaqueFix)
		}
	}
}
