package verdict

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"
)

type object = map[string]any

// SARIF returns findings as a SARIF 2.1.0 log, ready to encode as JSON.
func SARIF(findings []Finding, version string) any {
	// In a message, {0} is a placeholder and [text](URL) a link, and messages quote the code.
	literal := strings.NewReplacer("{", "{{", "}", "}}", "](", "] (")
	var ids []string
	rules, results := []object{}, []object{}
	for _, f := range findings {
		if !slices.Contains(ids, f.Rule) {
			ids, rules = append(ids, f.Rule), append(rules, object{"id": f.Rule, "shortDescription": object{"text": "Outside the allowlist: " + f.Rule}})
		}
		result := object{
			"ruleId": f.Rule, "ruleIndex": slices.Index(ids, f.Rule), "level": "error",
			"message":   object{"text": literal.Replace(f.Message + ". Fix: " + f.Fix)},
			"locations": []object{location(f.File, f.Line, f.Column)},
		}
		if len(f.Chain) > 1 {
			var steps []object
			for _, name := range f.Chain[:len(f.Chain)-1] {
				steps = append(steps, object{"location": location(name, 0, 0)})
			}
			steps = append(steps, object{"location": location(f.File, f.Line, f.Column)})
			result["codeFlows"] = []object{{"threadFlows": []object{{"locations": steps}}}}
		}
		results = append(results, result)
	}
	return object{
		"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0",
		"runs": []object{{
			"tool":       object{"driver": object{"name": "cordon", "version": version, "rules": rules}},
			"columnKind": "unicodeCodePoints", "results": results,
		}},
	}
}

func location(file string, line, column int) object {
	uri := url.URL{Path: cmp.Or(file, "stdin")}
	if path.IsAbs(file) {
		uri.Scheme = "file"
	}
	return object{"physicalLocation": object{
		"artifactLocation": object{"uri": uri.String()},
		"region":           object{"startLine": max(line, 1), "startColumn": max(column, 1)},
	}}
}
