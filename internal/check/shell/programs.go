package shell

import (
	"slices"
	"strings"
)

// A program is what Cordon knows of a command. Of one that it does not know, which only a policy can
// allow, the zero value lets every argument through.
type program struct {
	// byDefault puts it on the default allowlist, which holds only what reads, computes and prints.
	byDefault bool
	// plain says that no variable makes it run or write anything, besides those that steersShell names.
	plain bool
	// deaf says that it reads none of its standard input, or all.
	deaf bool
	// wraps says that its operands are a command.
	wraps bool
	// judge looks at its arguments. It is nil if none can make it write, connect or run another program.
	judge func(*walker, command)
}

func programNamed(name string) program {
	p := program{byDefault: true, plain: true}
	switch name {
	case "arch", "basename", "cal", "cat", "df", "dirname", "du", "echo", "expr", "false", "free", "groups", "id", "locale", "logname", "ls",
		"lscpu", "nproc", "pgrep", "pidof", "printenv", "printf", "ps", "pstree", "pwd", "readlink", "realpath", "seq", "sleep", "stat", "test", "[",
		"true", "tty", "uname", "uptime", "users", "w", "wc", "whereis", "which", "who", "whoami", "yes":
		p.deaf = true
	case "b2sum", "base32", "base64", "bzcat", "cksum", "cmp", "column", "comm", "cut", "egrep", "expand", "factor", "fgrep", "fmt", "fold", "grep",
		"head", "hexdump", "join", "jq", "md5sum", "nl", "numfmt", "od", "paste", "pr", "rev", "sha1sum", "sha224sum", "sha256sum", "sha384sum",
		"sha512sum", "strings", "sum", "tac", "tail", "tr", "tsort", "unexpand", "zcat":
	case "sort": // not --compress-program
		p.judge, p.deaf = flagsOnly(`-b -c -C -d -f -g -h -i -k= -m -M -n -r -R -s -S= -t= -u -V -z -o=!write --output=!write --check? --dictionary-order
			--field-separator= --general-numeric-sort --human-numeric-sort --ignore-case --ignore-leading-blanks --key= --merge --month-sort --numeric-sort
			--parallel= --random-sort --reverse --sort= --stable --unique --version-sort --zero-terminated --buffer-size= --version --help`), true
	case "uniq":
		p.judge = secondOperandWrites(`-c -d -D -f= -i -s= -u -w= -z --all-repeated? --check-chars= --count --group? --ignore-case --repeated
			--skip-chars= --skip-fields= --unique --zero-terminated`, anywhere)
	case "xxd":
		p.judge = xxd
	case "shuf":
		p.judge = flagsOnly("-e -i= -n= -r -z -o=!write --echo --head-count= --input-range= --output=!write --random-source= --repeat")
	case "diff": // not -l, which runs pr
		p.judge = flagsOnly(`-a -b -B -c -C= -d -E -i -I= -N -p -q -r -s -t -u -U= -w -W= -x= -X= -y -Z --brief --color? --context? --exclude=
			--ignore-all-space --ignore-blank-lines --ignore-case --ignore-space-change --label= --new-file --recursive --report-identical-files
			--side-by-side --strip-trailing-cr --suppress-common-lines --text --unified? --width= --changed-group-format= --unchanged-group-format=
			--new-line-format= --old-line-format= --unchanged-line-format=`)
	case "file": // not -C, which writes, or -z, which runs decompressors
		p.judge = flagsOnly("-b -f= -F= -h -i -k -L -N -s -0 --brief --dereference --extension --mime --mime-encoding --mime-type")
	case "tree": // not -o or -R, which write; a flag's value is the next word even within a cluster
		p.judge, p.deaf = tree, true
	case "iconv":
		p.judge = flagsOnly("-c -f= -l -s -t= -o=!write --from-code= --list --output=!write --to-code=")
	case "rg": // not --pre, --hostname-bin or -z, which run programs
		p.judge, p.plain = flagsOnly(`-0 -a -A= -b -B= -c -C= -e= -f= -F -g= -H -i -I -l -L -m= -M= -n -N -o -P -q -r= -s -S -t= -T= -u -U -v -w -x
			--after-context= --before-context= --case-sensitive --color= --column --context= --count --count-matches --files --files-with-matches
			--files-without-match --fixed-strings --follow --glob= --heading --hidden --iglob= --ignore-case --invert-match --json --line-number
			--max-columns= --max-count= --max-depth= --multiline --no-filename --no-heading --no-ignore --no-line-number --no-messages --null
			--only-matching --pcre2 --quiet --regexp= --replace= --smart-case --sort= --stats --type= --type-not= --version --vimgrep
			--with-filename --word-regexp`), false
	case "date":
		p.judge, p.deaf = date, true
	case "hostname":
		p.judge, p.deaf = hostname, true
	case "tee":
		p.judge, p.deaf = tee, true
	case "find":
		p.judge, p.deaf = find, true
	case "sed":
		p.judge = sed
	case "awk", "gawk", "mawk", "nawk":
		p.judge, p.plain = awk, false
	case "git":
		p.judge, p.plain, p.deaf = git, false, true
	case "sh", "bash", "dash":
		p.judge, p.deaf = startShell, true
	case "ash", "ksh", "mksh", "zsh":
		return program{judge: startShell}
	case "go":
		return program{byDefault: true, judge: goTool}
	case "tar":
		return program{judge: tar}
	default:
		if isInterpreter(name) || isLauncher(name) {
			return program{byDefault: isInterpreter(name), judge: interpreter}
		}
		return wrapperNamed(name)
	}
	return p
}

func flagsOnly(table string) func(*walker, command) {
	return func(w *walker, c command) { w.options(c, table, anywhere) }
}

func secondOperandWrites(table string, mode scanMode) func(*walker, command) {
	return func(w *walker, c command) {
		parsed, _ := w.options(c, table, mode)
		for i, operand := range parsed.operands {
			if !operand.single() || i > 0 && !operand.is("-") {
				w.writes(operand, "with a second file name, "+quote(c.name))
			}
		}
	}
}

// xxd has no clusters: it reads -ps as one flag, and ignores what follows most letters.
func xxd(w *walker, c command) {
	c.words = slices.Clone(c.words)
	for i, arg := range c.words {
		if arg.is("-ps") {
			c.words[i].text = "-p"
		} else if i > 0 && arg.mayStart("-") && len(arg.text) > 2 && !isNumber(arg.text[2:]) {
			w.refuseFlag(c, arg, arg.text, nil)
		}
	}
	secondOperandWrites("-a -b -c= -e -g= -i -l= -p -r -s= -u", untilOperand)(w, c)
}

func tree(w *walker, c command) {
	for _, arg := range c.args() {
		long, _, _ := strings.Cut(arg.text, "=")
		_, listed := tableOf("--charset --dirsfirst --du --filelimit --gitignore --matchdirs --noreport --prune --si --sort")[long]
		if arg.mayStart("-") && (!arg.known || !listed && strings.Trim(arg.text[1:], "aCdDfFghiIJlLnNpPqQrstuUvxX") != "") {
			w.refuseFlag(c, arg, arg.text, nil)
		}
	}
}

// date sets the clock with -s, or with any operand but a format.
func date(w *walker, c command) {
	parsed, _ := w.options(c, "-d= -f= -I? -r= -R -u --date= --file= --iso-8601? --reference= --rfc-3339= --rfc-email --universal --utc", anywhere)
	for _, operand := range parsed.operands {
		if operand.split || !strings.HasPrefix(operand.text, "+") {
			w.refuse(operand.pos, ruleFlag, "with this argument `date` would set the clock", "start a format with +")
		}
	}
}

func hostname(w *walker, c command) {
	if parsed, _ := w.options(c, "-a -d -f -i -I -s --ip-address --domain --fqdn --long --short", anywhere); len(parsed.operands) > 0 {
		w.refuse(parsed.operands[0].pos, ruleFlag, "with an argument `hostname` would set the name", "leave it out")
	}
}

func tee(w *walker, c command) {
	parsed, _ := w.options(c, "-a -i -p --append", anywhere)
	for _, operand := range parsed.operands {
		w.writes(operand, "`tee`")
	}
}

// tar runs programs by -I, -F, --to-command, --checkpoint-action and more, and rsh for an archive named HOST:FILE.
func tar(w *walker, c command) {
	table := tableOf(`-a -c -C= -f= -h -j -J -k -O -p -r -t -T= -u -v -x -X= -z --append --bzip2 --create --directory= --exclude= --exclude-vcs
		--extract --file= --files-from= --gzip --list --no-same-owner --null --strip-components= --to-stdout --verbose --wildcards --xz --zstd`)
	args := c.args()
	if len(args) > 0 && !args[0].mayStart("-") { // the old style, in which only the last letter may take a value
		first := args[0]
		if !first.known || strings.ContainsAny(first.text[:max(len(first.text)-1, 0)], "CfTX") {
			w.refuse(first.pos, ruleFlag, "these flags of `tar` cannot be told from their values", "write each with a dash, before its value")
			return
		}
		first.text = "-" + first.text
		args = append([]word{first}, args[1:]...)
	}
	parsed, _ := w.scan(c, args, table, anywhere)
	for _, archive := range parsed.values("-f", "--file") {
		if host, _, local := strings.Cut(archive.text, "/"); strings.Contains(host, ":") || !local && !archive.known {
			w.refuse(archive.pos, ruleConnect, "`tar` takes an archive's name with a colon for another host", "start the name with ./")
		}
	}
}
