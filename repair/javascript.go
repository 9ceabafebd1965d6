package repair

import (
	"path"
	"strings"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/cordon/cordon"
)

// forNode returns the file that Node is to start with, and the files that it needs besides the code. Before version 22, Node
// neither strips types nor tells a module by its syntax. The code has passed the check, and so is within that parser's limits.
func (a *attempt) forNode() (entry string, files map[string]cordon.File) {
	entry, files, script := a.Name, map[string]cordon.File{}, a.code
	if a.Lang == "ts" {
		stripped := api.Transform(a.code, api.TransformOptions{
			Loader: api.LoaderTS, Platform: api.PlatformNode, Target: api.ES2022, Sourcefile: path.Base(a.Name), Sourcemap: api.SourceMapInline,
		})
		if len(stripped.Errors) > 0 {
			a.fail(StepCompile, "The code does not compile: "+stripped.Errors[0].Text)
		}
		entry, script = strings.TrimSuffix(a.Name, path.Ext(a.Name))+".js", string(stripped.Code)
		files[entry] = cordon.File{Content: stripped.Code}
	}
	if _, given := a.Files["package.json"]; !given && isModule(script) {
		files["package.json"] = cordon.File{Content: []byte(`{"type": "module"}`)}
	}
	return entry, files
}

// isModule tries the code as the body of a function, as Node runs a script, where import, export and await do not parse.
func isModule(script string) bool {
	if strings.HasPrefix(script, "#!") {
		script = "//" + script
	}
	return len(api.Transform("(function () {\n"+script+"\n})", api.TransformOptions{}).Errors) > 0
}
