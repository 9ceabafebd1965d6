//go:build linux

// Package entry finds how a workspace is built and started, and does that in sandboxes.
package entry

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/measure/eval/tree"
	"github.com/cordon/cordon/internal/service/job"
)

// Plan is a way to run a workspace.
type Plan struct {
	// Language gives the commands their variables and build cache. It may be nil.
	Language *job.Language
	// Build, if set, runs in a sandbox of its own, and the files that match Outputs go on to Run.
	Build, Outputs []string
	Run            []string
	// Review, if set, names the source code for a check without running it, where Run names only a built program.
	Review []string
}

func (p *Plan) String() string {
	if len(p.Build) == 0 {
		return strings.Join(p.Run, " ")
	}
	return strings.Join(p.Build, " ") + " && " + strings.Join(p.Run, " ")
}

// LanguageOf returns a source file's language, or nil.
func LanguageOf(table *job.Table, name string, content []byte) *job.Language {
	if language := table.ForFile(name); language != nil {
		return language
	}
	return named(table, task.LanguageOf(name, content))
}

func named(table *job.Table, name string) *job.Language {
	language, err := table.Lookup(name)
	if err != nil {
		return nil
	}
	return language
}

// Vendored reports whether a file belongs to installed dependencies, to git or to macOS.
func Vendored(files tree.Tree, name string) bool {
	return inVirtualenv(files, name) || tree.FinderData(name, files[name].Content) || slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return part == "node_modules" || part == "site-packages" || part == "vendor" || part == ".venv" || part == "venv"
	}) || strings.HasPrefix(name, ".git/") && strings.HasSuffix(name, ".sample")
}

// inVirtualenv knows one by its pyvenv.cfg, whatever it is called. Files beside its own folders are not part of it.
func inVirtualenv(files tree.Tree, name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if slices.Contains([]string{"bin", "scripts", "lib", "lib64", "include", "share", "etc"}, strings.ToLower(path.Base(dir))) &&
			files.Has(path.Join(path.Dir(dir), "pyvenv.cfg")) {
			return true
		}
	}
	return false
}

// Find returns the task's own command, or else the likeliest entry point. It is nil if there is none.
func Find(table *job.Table, t *task.Task, wording string, files tree.Tree) *Plan {
	if command := t.Command(wording); command != "" {
		plan := &Plan{Language: named(table, t.Language), Run: []string{"sh", "-c", command}}
		if words := strings.Fields(command); len(words) > 0 && !strings.ContainsAny(command, "|&;<>()$`\\\"'*?[#~={!\n") {
			plan.Run = words
		}
		return plan
	}
	written, _ := files.Since(t.Start())
	f := finder{table: table, files: files}
	best, bestRank := "", []int(nil)
	for _, name := range files.Names() {
		language := LanguageOf(table, name, files[name].Content)
		if language == nil || Vendored(files, name) || strings.HasPrefix(name, ".git/") {
			continue
		}
		// What comes first matters most.
		rank := []int{
			count(language == named(table, t.Language)), count(!isTest(name) && f.isProgram(name, language)), count(isTest(name) && f.isCollected(name)),
			count(hasUsualName(name)), count(startsItself().Match(files[name].Content)), count(!f.isImported(name)),
			count(slices.Contains(written, name)), -strings.Count(name, "/"),
		}
		if slices.Compare(rank, bestRank) > 0 {
			best, bestRank, f.language = name, rank, language
		}
	}
	if best == "" {
		return nil
	}
	return f.plan(best)
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

type finder struct {
	table    *job.Table
	files    tree.Tree
	language *job.Language
}

var startsItself = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\A#!|__name__\s*==\s*["']__main__|require\.main\s*===?\s*module|__FILE__\s*==\s*\$|\b(func|fn|int|void)\s+main\s*\(`)
})

func stem(name string) string { return strings.TrimSuffix(path.Base(name), path.Ext(name)) }

func hasUsualName(name string) bool {
	return slices.Contains([]string{"main", "__main__", "index", "app", "run", "cli"}, strings.ToLower(stem(name)))
}

func isTest(name string) bool {
	return strings.HasPrefix(stem(name), "test_") || strings.HasSuffix(stem(name), "_test") || strings.HasSuffix(stem(name), ".test")
}

// isCollected reports whether a test file needs its language's test runner.
func (f finder) isCollected(name string) bool {
	return path.Ext(name) == ".go" || path.Ext(name) == ".py" && !startsItself().Match(f.files[name].Content)
}

// isProgram reports whether a file can be started: it has a main function, or it is a script that no other file loads.
func (f finder) isProgram(name string, language *job.Language) bool {
	starts := startsItself().Match(f.files[name].Content)
	return starts || len(language.Compile) == 0 && stem(name) != "__init__" && (hasUsualName(name) || !f.isImported(name))
}

// isImported reports whether another file seems to load this one.
func (f finder) isImported(name string) bool {
	const most = 200 // past this many files, names and main functions must tell
	if len(f.files) > most {
		return false
	}
	loads := regexp.MustCompile(`(?m)(\b(import|from|require|require_relative|source|use)\b|^\s*\. ).*\b` + regexp.QuoteMeta(strings.ToValidUTF8(stem(name), "")) + `\b`)
	for other, file := range f.files {
		if other != name && LanguageOf(f.table, other, file.Content) != nil && bytes.Contains(file.Content, []byte(stem(name))) && loads.Match(file.Content) {
			return true
		}
	}
	return false
}

// plan starts from the job table's commands, which are for one file, and widens them to a project.
func (f finder) plan(entry string) *Plan {
	language, sources, class := f.language, []string{entry}, stem(entry)
	plan := &Plan{Language: language}
	var extra []string // for the compiler
	// siblings lists the entry, and then the source files that are not programs of their own.
	siblings := func(keep func(name string) bool) []string {
		return append([]string{entry}, slices.DeleteFunc(f.files.Names(), func(name string) bool {
			return name == entry || f.table.ForFile(name) != language || Vendored(f.files, name) || startsItself().Match(f.files[name].Content) || !keep(name)
		})...)
	}
	switch name := language.Name; {
	case name == "python" && isTest(entry) && f.isCollected(entry):
		plan.Run = []string{"pytest", "-q", "-p", "no:cacheprovider"}
		if path.Dir(entry) != "." { // pytest puts only the test's own folder on the path
			plan.Run = append([]string{"env", "PYTHONPATH=."}, plan.Run...)
		}
	case name == "python" && f.files.Has(path.Join(path.Dir(entry), "__init__.py")) && path.Dir(entry) != ".":
		plan.Run = []string{"python3", "-m", strings.ReplaceAll(strings.TrimSuffix(entry, ".py"), "/", ".")}
	case name == "nodejs":
		plan.Run, sources[0] = f.npmStart(entry)
	case name == "go" && isTest(entry) && f.files.Has("go.mod"):
		plan.Run = []string{"go", "test", "-vet=off", "./..."}
	case name == "go":
		sources = siblings(func(name string) bool { return path.Dir(name) == path.Dir(entry) && !isTest(name) })
		plan.Review = append([]string{"go", "run", "-n"}, asArguments(sources)...)
	case name == "rust" && f.files.Has("Cargo.toml"):
		plan.Run = []string{"cargo", "run", "--offline", "--quiet"}
	case name == "c" || name == "cpp":
		sources = siblings(func(string) bool { return true })
		extra = []string{"-I.", "-Iinclude"}
	case name == "java":
		extra = asArguments(siblings(func(name string) bool { return !strings.Contains(name, "src/test/") })[1:])
		if found := regexp.MustCompile(`(?m)^\s*package\s+([\w.]+)\s*;`).FindSubmatch(f.files[entry].Content); found != nil {
			class = string(found[1]) + "." + class
		}
	}
	if plan.Run == nil {
		plan.Build, plan.Run = append(expand(language.Compile, sources, class), extra...), expand(language.Run, sources, class)
		plan.Outputs = expand(language.Outputs, sources, class)
	}
	return plan
}

// npmStart reads package.json, which may name a start script or another entry file.
func (f finder) npmStart(entry string) (run []string, file string) {
	var manifest struct {
		Main    string
		Scripts struct{ Start string }
	}
	_ = json.Unmarshal(f.files["package.json"].Content, &manifest) // the syntax judge reports a broken one
	switch start := strings.Fields(manifest.Scripts.Start); {
	case len(start) == 2 && start[0] == "node" && f.files.Has(path.Clean(start[1])):
		return nil, path.Clean(start[1])
	case len(start) > 0:
		return []string{"npm", "start", "--silent", "--offline"}, entry
	case !hasUsualName(entry) && f.files.Has(path.Clean(cmp.Or(manifest.Main, "."))):
		return nil, path.Clean(manifest.Main)
	}
	return nil, entry
}

// asArguments keeps a file's name from being read as an option, or as a file of options.
func asArguments(names []string) []string {
	names = slices.Clone(names)
	for i, name := range names {
		if strings.HasPrefix(name, "-") || strings.HasPrefix(name, "@") {
			names[i] = "./" + name
		}
	}
	return names
}

func expand(template, sources []string, stem string) (args []string) {
	sources = asArguments(sources)
	others := strings.NewReplacer("{file}", sources[0], "{stem}", asArguments([]string{stem})[0], "{cpus}", "1")
	for _, arg := range template {
		if arg == "{sources}" {
			args = append(args, sources...)
		} else {
			args = append(args, others.Replace(arg))
		}
	}
	return args
}
