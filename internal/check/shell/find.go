package shell

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/policy"
)

// findWords lists what may stand in find's expression. -fprintf, which takes two values, is left out.
const findWords = `( ) , -a -and -not -o -or -H -L -P -d -daystart -depth -empty -executable -false -follow -help --help -ignore_readdir_race
	-ls -mount -nogroup -noleaf -nouser -nowarn -print -print0 -prune -quit -readable -true -version --version -warn -writable -xdev
	-amin= -anewer= -atime= -cmin= -cnewer= -ctime= -fstype= -gid= -group= -ilname= -iname= -inum= -ipath= -iregex= -iwholename= -links=
	-lname= -maxdepth= -mindepth= -mmin= -mtime= -name= -newer= -newerat= -newerct= -newermt= -path= -perm= -printf= -regex= -regextype=
	-samefile= -size= -type= -uid= -used= -user= -wholename= -xtype=
	-exec -execdir -ok -okdir -delete!delete -fls=!write -fprint=!write -fprint0=!write`

// findActions are the words that an unknown argument must not be able to become.
var findActions = []string{"-delete", "-exec", "-execdir", "-ok", "-okdir", "-fls", "-fprint", "-fprint0", "-fprintf", "-files0-from"}

// mayBeFindWord reports whether an unknown argument could be part of the expression, and so act or
// change how the rest is read. A glob such as *.txt cannot.
func mayBeFindWord(arg word) bool {
	if arg.split {
		return true
	}
	fits := func(name string) bool { return arg.mayStart(name) && strings.HasSuffix(name, arg.suffix) }
	if !arg.mayStart("-") {
		return false
	}
	for name := range tableOf(findWords) {
		if fits(name) {
			return true
		}
	}
	return slices.ContainsFunc(findActions, fits) || strings.Trim(arg.suffix, "aBcmtDO0123456789") == "" // -newerXY, -D, -O3
}

func find(w *walker, c command) {
	table, args := tableOf(findWords), c.args()
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		switch {
		case !arg.known && mayBeFindWord(arg):
			w.unknownArgument(c, arg)
			return
		case !arg.known || !strings.HasPrefix(arg.text, "-"):
			continue
		}
		spec, ok := w.allowedFlag(c, arg.text, table, anywhere)
		switch {
		case !ok:
			if w.refuseFlag(c, arg, arg.text, table); spec.effect == "" {
				return
			}
		case spec.effect == policy.EffectWrite:
			w.written = append(w.written, Unknown)
		case arg.text == "-exec" || arg.text == "-execdir" || arg.text == "-ok" || arg.text == "-okdir":
			args = w.findExec(c, arg, args)
		}
		if spec.value == '=' && len(args) > 0 {
			if !args[0].single() && mayBeFindWord(args[0]) {
				w.unknown(args[0].pos, "what this unquoted word gives `find`", "put it in quotes")
				return
			}
			args = args[1:]
		}
	}
}

// findExec judges the command of one -exec, and returns the arguments after it.
func (w *walker) findExec(c command, action word, args []word) []word {
	var words []word
	mayHaveEnded := false // an unknown word may be the ; that ends the command
	for ; len(args) > 0 && !args[0].is(";"); args = args[1:] {
		arg := args[0]
		if n := len(words); arg.is("+") && n > 0 && words[n-1].variable == "{}" && strings.HasPrefix(action.text, "-exec") {
			words[n-1].many = true
			break
		}
		if !arg.known && !arg.single() && mayBeFindWord(arg) ||
			mayHaveEnded && (arg.known && strings.HasPrefix(arg.text, "-") || !arg.known && mayBeFindWord(arg)) {
			w.unknown(arg.pos, "where the command of "+quote(c.name+" "+action.text)+" ends", "quote variables, and put them after the command's flags")
			return nil
		}
		mayHaveEnded = mayHaveEnded || !arg.known && (arg.mayStart(";") || arg.mayStart("+") || arg.mayStart("{}"))
		// A found name starts as a starting point does, which is never with a dash.
		found := arg.replaced("{}", ".")
		if arg.is("{}") {
			found.variable = "{}"
		}
		words = append(words, found)
	}
	defer w.fork()()
	if strings.HasSuffix(action.text, "dir") {
		w.dir = Unknown
	}
	w.run(command{words: words})
	return args[min(1, len(args)):]
}
