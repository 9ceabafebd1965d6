package reply

import (
	"strings"
	"testing"
)

func TestCode(t *testing.T) {
	for _, c := range []struct{ name, lang, text, want string }{
		{"no fence", "sh", "\ufeffls\r\npwd\r\n", "ls\npwd\n"},
		{"prose around", "python", "Here's how:\r\n```Python\r\nx = 1\r\n```\r\nThat's all.", "x = 1\n"},
		{"several blocks", "py", "```py\na\n```\n```bash\npip\n```\n```\noutput\n```\n~~~python title=x\nb\n~~~", "a\nb\n"},
		{"untagged", "go", "```\na\n```", "a\n"},
		{"another language", "go", "```js\na\n```", ""},
		{"in a list", "sh", "1. Run:\n   ```sh\n   if a; then\n     b\n   fi\n   ```", "if a; then\n  b\nfi\n"},
		{"cut off", "js", "```js\na", "a\n"},
		{"a fence within", "python", "````python\ns = '''\n```\n'''\n````", "s = '''\n```\n'''\n"},
		{"thinking", "sh", "<think>\n```sh\ndraft\n```\n</think>\n```sh\nls\n```", "ls\n"},
		{"thinking that the prompt opened", "sh", "```sh\ndraft\n```\n</think>\n```sh\nls\n```", "ls\n"},
		{"the end of thinking as data", "sh", "```sh\ncat <<E\n</think>\nE\n```", "cat <<E\n</think>\nE\n"},
		{"opened by the prompt", "sh", "a\nb\n```", "a\nb\n"},
		{"and prose after it", "sh", "a\n```\nDone.", "a\n"},
		{"and another block", "py", "a\n```\nRun:\n```sh\nb\n```", "a\n"},
		{"untagged and cut off", "sh", "Run:\n\n```\na", "a\n"},
		{"untagged after prose", "sh", "Run this.\n```\na\n```", "a\n"},
		{"on a line of prose", "py", "Here it is: ```python\nif a:\n  b\n```", "if a:\n  b\n"},
		{"untagged on a line of prose", "py", "Here: ```\na\n```", "a\n"},
		{"on a list's line", "py", "1. ```python\n   if a:\n     b\n   ```", "if a:\n  b\n"},
		{"spoken of", "py", "I put it in ```python\n```python\na\n```", "a\n"},
		{"thinking that ends a line", "sh", "```sh\ndraft\n```\nWrong.</think>\n```sh\nls\n```", "ls\n"},
		{"thinking and no fence", "py", "<think>\nhm\n</think>\na\n", "\na\n"},
		{"thinking that never ends", "py", "<think>\n```py\ndraft\n```", ""},
		{"a heading, and cut off", "py", "# Solution\n```\nprint(1)", "print(1)\n"},
		{"SQL, and cut off", "sql", "Try this.\n```\nSELECT 1", "SELECT 1\n"},
		{"opened by the prompt, with its use", "py", "a\n```\nUse it so:\n```python\nb\n```", "a\nb\n"},
		{"opened by the prompt, with its output", "py", "a\n```\nIt prints:\n```\n1\n```", "a\n"},
		{"output that reads as prose", "py", "It prints this.\n```\nHello there\n```", "Hello there\n"},
		{"a tagged fence in a string", "py", "```py\ns = '''\n```py\n'''\n```\nDone.", "s = '''\n```py\n'''\n"},
		{"marks in two lines of code", "py", "```py\n# ```\nf('```a')\n```", "# ```\nf('```a')\n"},
		{"the end of thinking in a comment", "sh", "a\n# </think>\nb", "a\n# </think>\nb"},
		{"the end of thinking spoken of", "sh", "```sh\na\n```\nIt cuts at </think>", "a\n"},
		{"code that reads as prose, cut off", "py", "Sure, here it is.\n```\nA, B = 1, 2", "A, B = 1, 2\n"},
		{"only a session", "py", "```py\n>>> 1\n```\n```\n1\n```", ""},
		{"closed on its last line", "py", "```py\na```\nDone.", "a\n"},
		{"marks that end a line of code", "py", "```py\n# ```\na\n```", "# ```\na\n"},
		{"words after the end", "py", "```py\na\n``` Hope that helps!", "a\n"},
		{"a session shown", "py", "```py\na\n```\n```py\n>>> a\n1\n```", "a\n"},
		{"JavaScript is TypeScript", "ts", "```js\na\n```", "a\n"},
		{"transcript", "sh", "```console\n$ ls \\\n -l\ntotal 0\n$ pwd\n```", "  ls \\\n -l\n\n  pwd\n"},
	} {
		if got := Code(c.text, c.lang); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

// FuzzBlocks asserts that each line of a block comes from the line of the reply that it says.
func FuzzBlocks(f *testing.F) {
	f.Add("<think>\n</think>a\n  ```go\n  x\n  ```\n~~~sh\n$ ls\nout")
	f.Add("a\n</think>\nb\n```\n1. ```sh\n   c\n   ```")
	f.Fuzz(func(t *testing.T, text string) {
		lines := strings.Split(Clean(text), "\n")
		for _, block := range Blocks(text) {
			at := block.Line - 1
			for line := range strings.Lines(block.Code) {
				if !strings.Contains(lines[at], strings.TrimSpace(line)) {
					t.Fatalf("%q is not on line %d of %q", line, at+1, text)
				}
				at++
			}
		}
	})
}
