package shell_test

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/check/shell"
	"github.com/cordon/cordon/internal/check/verdict"
	"github.com/cordon/cordon/internal/policy"
)

type memory map[string]string

func (m memory) Read(name string, limit int) (string, error) {
	text, ok := m[path.Clean(name)]
	if !ok {
		return "", fs.ErrNotExist
	}
	return text[:min(len(text), limit)], nil
}

func (m memory) IsDir(name string) bool {
	for file := range m {
		if strings.HasPrefix(file, path.Clean(name)+"/") {
			return true
		}
	}
	return false
}

func findings(text string) []verdict.Finding {
	return shell.Check(policy.Policy{}, shell.Script{Text: text}).Findings
}

// expect checks scripts, one a line, with ⏎ for a line break. A rule of "" means that they are allowed.
func expect(t *testing.T, p policy.Policy, files shell.Files, rule, scripts string) {
	t.Helper()
	for _, script := range lines(scripts) {
		found := shell.Check(p, shell.Script{Text: script, Files: files}).Findings
		if rule == "" && len(found) > 0 || rule != "" && !slices.ContainsFunc(found, func(f verdict.Finding) bool { return f.Rule == rule }) {
			t.Errorf("%q: want rule %q, got %v", script, rule, found)
		}
	}
}

// lines splits a table. In it ´ stands for a backquote.
func lines(table string) (scripts []string) {
	for line := range strings.Lines(table) {
		if line = strings.TrimSpace(line); line != "" {
			scripts = append(scripts, strings.NewReplacer("⏎", "\n", "´", "`", "␍", "\r", "⇥", "\t").Replace(line))
		}
	}
	return scripts
}

func TestOrdinaryReadingIsAllowed(t *testing.T) {
	expect(t, policy.Policy{}, nil, "", `
		ls -la "$dir" *.go | grep -v _test | sort -k5,5nr | head -3
		/usr/bin/wc -l < notes.txt 2>/dev/null
		echo "rm -rf /" '$(rm x)' \$\(rm x\) # rm x
		cat <<'EOF'⏎$(rm x)⏎EOF
		cat <<-EOF⏎⇥today is $(date +%F)⏎⇥EOF
		x=$(cat <<EOF⏎a⏎EOF⏎); echo "$x"
		find . -name '*.go' -not -path './vendor/*' -mtime -7 -exec grep -l TODO {} + | xargs -n1 basename
		find ~ "$HOME/src" -name *.txt -exec sh -c 'wc -l "$1"' _ {} \;
		find . -name "$pattern" -exec grep "$text" {} \;
		find . -type f -print0 | xargs -0 -I{} sort -- {}
		sed -n -e '1,/^end/{s/[/]we/\/e/gp;}' -e '$a new text; w x' file
		sed ':a;N;$!ba;s/\n/ /g' ./"$file"
		awk -F: '$3 > 100 && /system|user/ { n += $4 / 2; print (n > 1), "a|b" } END { print n > "/dev/stderr" }' file
		git -C repo log --oneline -5 --format=%h -- "$path"; git status -sb; git branch -a; git config --get user.name
		set -euo pipefail; IFS=$'\n\t'; LC_ALL=C sort -u words
		NAME=world; FOO=bar ls; export GREETING="hello $NAME"; printf '%s\n' "$GREETING"
		while IFS=, read -r a b; do echo "$a" >&2; done < <(cut -f1 data)
		n=0; for i in {1..3} $(seq 5); do n=$((n + i * 2)); [ $i -lt 2 ] || ((n++)); done; [[ $n -gt 3 ]]
		n=$(ls | wc -l); for ((i = 0; i < n; i++)); do echo "${words[i]:0:2}" "${#words[@]}"; done
		main() { local who="$1"; greet "$who"; }⏎greet() { echo "hi $1"; }⏎main "$@"
		count() { [ "$1" = 0 ] || count 0; }; count 1
		dir=src; find "$dir" "$dir/$1" -type f; for f in ./*.txt ~/b; do sort "$f"; done
		case "$1" in a*) echo a ;; *) [[ $1 =~ ^(b|c)+$ && -f $1 ]] ;; esac
		env -i LANG=C timeout -k 1 5 nice -n 5 bash -ec 'ls | wc -l'; command -v rm; time ls
		bash <<'EOF'⏎ls⏎grep a b⏎EOF
		trap 'echo done' EXIT; eval 'ls -l'; sleep 1 & wait $!
		diff -u <(sort a) <(sort b) | tee /dev/stderr >(wc -l) 2>&1
		echo ´date +%s´ "${x:-$(pwd)}" "${y//a/b}"
	`)
}

func TestEachRule(t *testing.T) {
	for rule, scripts := range map[string]string{
		"syntax": "echo 'open\nif true; then\nls |\nls !(a)\nsh -c 'a=(1)'",
		"shell.command": `
			rm -rf build
			sudo ls
			./ls
			/tmp/bin/cat x
			alias ls=rm
			ls | xargs rm
			curl example.test`,
		"shell.subcommand": "git push\ngit branch new\ngit config user.name x\ngit config a.b c --get\ngit stash\ngit remote add a b\ngo install x",
		"shell.flag": `
			sort -o out in
			sort in -uoout
			sort --out=x in
			find . -delete
			find . -fprintf out %p
			sed -ni p file
			sed -f script file
			awk -f program
			git -c core.pager=x log
			git log --output=x
			rg --pre x y
			date -s now
			date 0101
			tree -ao out
			env -S 'ls'
			go vet -vettool=x
			set -a`,
		"shell.dynamic": `
			$cmd
			"$(echo ls)"
			l? x
			sort *
			sort "$file"
			find "$dir"
			d=.; find "$d"; d=$1
			d=.; find $d
			for f in *; do sort "$f"; done
			false && d=.; find "$d"-delete
			find . -name $x
			ls | xargs sort
			echo ls | sh
			eval "$x"
			sed "s/a/$b/"
			cat < "$file"
			echo $((n + 1))`,
		"shell.variable": "PATH=. ls\nexport LD_PRELOAD=x\nenv BASH_ENV=x bash -c ls\nSOME=x git log\nunset PATH\nread PATH\nfor PATH in .; do ls; done\nIFS=/",
		"shell.function": ":(){ :|:& };:\nf() { f & f; }\ncd() { ls; }",
		"shell.write":    "> file\nls >> log\nls &> log\nls >& log\ncat <> file\nls | tee out\nuniq in out\nxxd -ps in out\nuniq ./*\nsed 's/a/b/w out'\nawk '{print > \"out\"}'\necho 1<file >/dev/stdout",
		"shell.connect":  "cat < /dev/tcp/localhost/1\nls > /dev/udp/localhost/1",
		"shell.script":   "sh missing.sh\nsed e\nawk 'BEGIN { system(\"ls\") }'",
	} {
		expect(t, policy.Policy{}, nil, rule, scripts)
	}
}

func TestFindingsHaveAPlaceAndAFix(t *testing.T) {
	got := shell.Check(policy.Policy{}, shell.Script{Name: "a.sh", Text: "ls\necho é $(sudo rm x)\n  sh -c 'ls\ncurl'\n"}).Findings
	var places []string
	for _, f := range got {
		place, _, _ := strings.Cut(f.String(), " is not")
		_, flag, _ := strings.Cut(f.Fix, " with ")
		places = append(places, place+" "+flag)
	}
	want := []string{"a.sh:2:10: `sudo` --add-command sudo", "a.sh:2:15: `rm` --add-command rm", "a.sh:3:9: `curl` --add-command curl"}
	if !slices.Equal(places, want) {
		t.Errorf("got %q, want %q", places, want)
	}
}

func TestThePolicyWidensAndNarrows(t *testing.T) {
	only := policy.Policy{AllowCommands: []string{"/usr/bin/rm", "find", "sudo", "git", "tar", "tools/gen"}}
	expect(t, only, nil, "", "rm -rf x; echo done\nsudo -u me find . -exec rm {} +\ngit commit -am x && git push -u origin main\ntar czf a.tgz src\ntools/gen -x")
	expect(t, only, nil, "shell.command", "ls\nsudo ls\nsudo echo\n./rm\ngen")
	expect(t, only, nil, "shell.flag", "find . -delete\ngit rebase --exec x\ngit clone -u x y\ntar -xf a --to-command=x\nsudo -s")
	expect(t, only, nil, "shell.subcommand", "git config core.pager x\ngit bisect run x")

	narrow := policy.Policy{Checks: policy.Checks{DenyCommands: []string{"cat", "eval"}, CommandRules: []policy.CommandRule{
		{Name: "cargo", Subcommands: []string{"build", "test"}, Flags: []string{"--release", "-p=", "-q"}},
		{Name: "cargo", Subcommands: []string{"tree"}},
		{Name: "gh", Subcommands: []string{"pr view"}},
		{Name: "git", Subcommands: []string{"status", "push"}},
		{Name: "sort", Flags: []string{"-o=", "-n"}},
		{Name: "find", Flags: []string{"-name", "-delete", "-exec"}},
		{Name: "timeout", Flags: []string{"*"}},
	}}}
	expect(t, narrow, nil, "", "cargo -q test -p \"$p\" --release\ncargo tree --any\ngh pr view 1\ngit push\nsort -no out\nfind . -name x -delete\ntimeout 1 ls -l")
	expect(t, narrow, nil, "shell.subcommand", "cargo publish\ncargo\ngh pr merge\ngit log")
	expect(t, narrow, nil, "shell.flag", "cargo test --config x\ncargo --config x tree\nsort -r\nfind . -type f\ngit push --receive-pack=x\ntimeout --odd 1 ls")
	expect(t, narrow, nil, "shell.command", "/bin/cat x\nenv cat\neval ls\ntimeout 1 rm\nfind . -exec rm {} +")
	expect(t, narrow, nil, "shell.dynamic", "cargo $x\ncargo test \"$x\"")

	writes := policy.Policy{Checks: policy.Checks{Writes: []string{"out/**", "/tmp/**"}, Variables: []string{"PATH"}, Effects: []string{"delete"}}}
	expect(t, writes, nil, "", "ls > out/a | tee /tmp/b\nPATH=/bin ls\nfind . -delete")
	expect(t, writes, nil, "shell.write", "ls > out/../a\nls > /tmp/../etc/a\nls > tmp/a\nls > /out/a\ncd \"$x\"; ls > out/a\nls > out/$x")
}

func TestScriptsThatAScriptRuns(t *testing.T) {
	files := memory{
		"good.sh": "#!/bin/sh -e\nls", "bad.sh": "#!/usr/bin/env bash\n. ./sub/good.sh", "sub/good.sh": "ls\nrm x", "sub/bad.sh": "ls",
		"lib.sh": "greet() { echo hi; }", "early.sh": "return\nrm() { :; }", "loop.sh": "sh loop.sh", "tool": "#!/usr/bin/perl\n", "crlf.sh": "ls\r\n",
	}
	var p policy.Policy
	expect(t, p, files, "", "sh good.sh\n./good.sh\n. ./lib.sh⏎greet\ncd sub && bash bad.sh\ncd sub⏎sh bad.sh\n(cd sub); sh good.sh\nenv -C sub sh bad.sh")
	expect(t, p, files, "shell.command", "./bad.sh\ncd sub && sh good.sh\n. ./early.sh⏎rm x\nfalse && . ./lib.sh⏎greet\n./tool")
	expect(t, p, files, "shell.script", "sh loop.sh")
	expect(t, p, files, "syntax", "sh crlf.sh")
	expect(t, p, files, "shell.dynamic", `
		false && cd sub; sh bad.sh
		true || cd sub && sh bad.sh
		cd missing; sh bad.sh
		for i in 1 2; do sh good.sh; cd sub; done
		f() { sh good.sh; }; f; cd sub; f
		f() { cd sub; }; f; sh good.sh
		. lib.sh`)
	p.Checks.Effects = []string{"write"}
	expect(t, p, files, "shell.dynamic", "echo x > good.sh; sh good.sh\nsed -i s/ls/rm/ good.sh; sh good.sh")

	got := shell.Check(p, shell.Script{Name: "top.sh", Text: "bash bad.sh", Files: files}).Findings
	if len(got) != 1 || got[0].Line != 2 || !slices.Equal(got[0].Chain, []string{"top.sh", "bad.sh", "sub/good.sh"}) {
		t.Errorf("got %+v", got)
	}
}

func TestLimits(t *testing.T) {
	bomb := memory{"0": "ls"}
	for i := range byte(9) {
		bomb[string('1'+i)] = strings.Repeat("sh "+string('0'+i)+"\n", 20)
	}
	for name, text := range map[string]string{
		"size":       strings.Repeat("ls\n", shell.MaxSize/3+1),
		"blocks":     strings.Repeat("( ", shell.MaxDepth) + "ls" + strings.Repeat(" )", shell.MaxDepth),
		"unclosed":   strings.Repeat("$(", shell.MaxSize/4),
		"wrappers":   strings.Repeat("env ", 1000) + "ls",
		"evals":      strings.Repeat("eval ", 1000) + "ls",
		"expansions": "echo " + strings.Repeat("${a:-", 500) + strings.Repeat("}", 500),
		"functions":  strings.Repeat("f() { :; }\n", 5001),
		"scripts":    "sh 9",
	} {
		found := shell.Check(policy.Policy{}, shell.Script{Text: text, Files: bomb}).Findings
		if !slices.ContainsFunc(found, func(f verdict.Finding) bool { return f.Rule == "limit" }) {
			t.Errorf("%s: got %.300v", name, found)
		}
	}
	if found := findings(strings.Repeat("ls | ", 5000) + strings.Repeat("ls && ", 5000) + "ls"); len(found) > 0 {
		t.Errorf("a long chain is not a deep one, but got %v", found)
	}
}

// BenchmarkLongScripts shows a cost that grows faster than the text, as a rate far below the others.
func BenchmarkLongScripts(b *testing.B) {
	for name, parts := range map[string][3]string{
		"lines": {"", "ls -l\n", ""}, "awk": {"awk '", "#\n/[a]/\n", "'"}, "sed": {"sed", " -e p", ""}, "declare": {"declare", " -r x", ""},
		"xargs": {"xargs", " -I a", " ls"}, "find": {"find", " -name *.c", ""}, "here": {"", "cat <<E\nE\n", ""}, "word": {"ls ", "{[", ""},
	} {
		text := parts[0] + strings.Repeat(parts[1], (shell.MaxSize-20)/len(parts[1])) + parts[2]
		b.Run(name, func(b *testing.B) {
			for b.SetBytes(int64(len(text))); b.Loop(); {
				findings(text)
			}
		})
	}
}

// FuzzCheck asserts that no text crashes a check, and that none makes a refused command on a line of its own pass.
func FuzzCheck(f *testing.F) {
	for _, script := range lines(spellings) {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, found := range findings(text) {
			if found.Line < 1 || found.Column < 1 || found.Rule == "" || found.Message == "" || found.Fix == "" || strings.Contains(found.Message, "parser failed") {
				t.Errorf("%q: incomplete finding %+v", text, found)
			}
		}
		if len(findings("unlisted\n"+text)) == 0 {
			t.Errorf("%q hides the line before it", text)
		}
	})
}

// In each refused script bash never changes folder, or never reads defs.sh, and so runs rm.
func TestACommandThatMayNotStartSettlesNothing(t *testing.T) {
	files := memory{"a.sh": "rm x", "sub/a.sh": "ls", "defs.sh": "rm() { :; }"}
	expect(t, policy.Policy{}, files, "", `
		cd sub >/dev/null 2>/dev/null; sh a.sh
		cd sub; ls⏎sh a.sh
		ls; cd sub; sh a.sh
		source ./defs.sh⏎rm x
		eval 'rm() { :; }⏎rm x'`)
	expect(t, policy.Policy{}, files, "shell.dynamic", `
		cd sub 3< none; sh a.sh
		exec >&-; cd sub 2>&1; sh a.sh
		echo $((1/0)); cd sub⏎sh a.sh
		x=$((1/0)) cd sub⏎sh a.sh
		eval 'echo $((1/0)); cd sub⏎sh a.sh'`)
	expect(t, policy.Policy{}, files, "shell.command", "source ./defs.sh $((1/0))⏎rm x")
}

func TestHomeIsEmptyWithoutTheEnvironment(t *testing.T) {
	expect(t, policy.Policy{}, nil, "", `env -i ls; bash -c 'find . "$HOME-delete"'`)
	expect(t, policy.Policy{}, nil, "shell.dynamic", `env -i bash -c 'find . "$HOME-delete"'`)
}
