package code

import "testing"

func TestGo(t *testing.T) {
	t.Parallel()
	file := func(imports, body string) string {
		return "package a\nimport (" + imports + ")\nfunc f() {\n" + body + "\n}"
	}
	expect(t, Rules{}, Go, []example{
		{file(`"os"`, `os.RemoveAll("a")`), "delete 4:1"},
		{file(`o "os"`, `rm := o.Remove; rm("a")`), "delete 4:7"},
		{file(`. "os"`, `defer Remove("a")`), "delete 4:7"},
		{file(`"os"`, `os := os.Remove`), "delete 4:7"},
		{file(`"os"`, `{ os := 1 }; _ = T{F: os.Remove}`), "delete 4:23"},
		{file(`"os"`, `r, _ := os.OpenRoot("."); r.RemoveAll("a")`), "delete 4:29"},
		{file(`"os"`, "//line other.go:99\n/*é*/os.Getenv(`A`)"), "env 5:6"},
		{file(`"os/exec"`, `exec.Command("a").Run()`), "import 2:9, spawn 4:1"},
		{file(`"net/http"`, `http.DefaultClient.Do(r)`), "import 2:9, connect 4:1"},
		{file(`_ "unsafe"; "C"`, ``), "import 2:11, import 2:21"},
		{"\ufeffpackage a\r\nimport \"os\"\r\nvar a = os.Environ()\r\n", "env 3:9"},
		{file(``, `a := `), "syntax 5:1"},
		{"func main() {}", "syntax 1:1"},

		{file(`"container/list"; "os"; "math/rand/v2"`, `l.Remove(e); os.ReadFile("a"); rand.Int()`), ""},
		{file(`"os"`, `os := set{}; os.Remove(1)`), ""},
		{file(`. "os"`, `_ = T{Remove: 1}; t.Remove(); Remove := 1; _ = Remove`) + "\nfunc (T) Getenv() {}", ""},
	})
}
