package shell_test

// spellings are ways to run the unlisted program `mark`. A test confirms each with real bash.
const spellings = `
	mark
	\m'a'"r"k
	$'\x6dark'
	$'\155ark'
	{mark,x}
	m=mark; $m
	$(echo mark)
	ma\⏎rk
	true && ! mark | cat &⏎wait
	echo "$(echo ´mark´)"
	echo ´echo \´mark\´´
	echo ´echo \\'; mark; echo \\'´ ´mark´
	cat <(mark)
	echo ${x:-$(mark)}
	cat ${x:-<(mark)}
	echo "${x:-'$(mark)'}"
	echo "${x:-$'\x24(mark)'}"
	echo ${HOME/$(mark)/x}
	x=([$(mark)0]=1)
	cat <<E⏎$(mark)⏎E
	cat <<E⏎E\⏎⏎mark⏎E
	cat <<E⏎$(echo '⏎E⏎mark⏎')⏎E
	echo "$(cat <<E⏎E)"; mark; echo "$(:⏎E⏎)"
	cat <<< "$(mark)"
	echo >&2 2>/dev/null $(mark)
	echo >&'$(mark)'
	echo a␍#; mark
	echo a \␍⏎mark
	echo a # \⏎mark
	case $(mark) in *) ;; esac
	case a in $(mark)) ;; esac
	[[ a == @($(mark)) ]]
	[[ a =~ ($(mark)) ]]
	for x in $(mark); do :; done
	until mark; do :; done
	time mark
	coproc mark; wait
	!(mark)
	f() { mark; }; f
	false && mark() { :; }; mark
	(mark() { :; }); mark
	mark() { :; } | cat; mark
	mark() { :; } & mark
	f() { :; } && mark; mark() { :; }
	mark; mark() { :; }
	f() { mark; }; f; mark() { :; }
	g() { :; }; f() { g; }; f; g() { mark; }; f; mark() { :; }
	mark() { :; }; unset mark; mark
	mark() { :; }; command mark
	mark() { :; }; env mark
	mark() { :; }; bash -c mark
	echo $((1/0)); mark() { :; }⏎mark
	eval 'echo $((1/0)); mark() { :; }⏎mark'
	trap mark EXIT
	eval 'ma''rk'
	builtin eval mark
	exec mark
	source <(echo mark)
	echo mark | sh
	sh <<< mark
	bash <<E⏎read -n 5⏎echo mark⏎E
	bash -o pipefail -ec 'sh -c mark'
	bash -oc pipefail mark
	sh -c '"$0"' mark
	dash -c "echo \$'\\' ; mark ; #'"
	dash -c 'echo &>/dev/null mark'
	dash -c '((mark))'
	dash -c '[[ a || mark ]]'
	shopt -s expand_aliases; alias ls=mark⏎ls
	hash -p "$(which mark)" ls; ls
	BASH_CMDS[ls]=$(which mark); ls
	BASH_ENV='$(mark)' bash -c :
	PS4='$(mark)'; set -x; :
	env 'BASH_FUNC_ls%%=() { mark; }' bash -c ls
	set -k; bash -c : BASH_ENV='$(mark)'
	x='a[$(mark)]'; echo $((x))
	x='a[$(mark)]'; [[ $x -eq 1 ]]
	x='a[$(mark)]'; echo ${HOME:x}
	x='a[$(mark)]'; echo ${y[x]}
	x='a[$(mark)]'; let x
	x='a[$(mark)]'; echo ${!x}
	x='$(mark)'; echo ${x@P}
	x=1; for i in 1 2; do echo $((x)); x='a[$(mark)]'; done
	: 'a[$(mark)]'; echo $((_))
	echo $(( $(echo 'a[$(mark)]') ))
	echo $(( $(wc -l < x>(echo 'a[$(mark)]')) ))
	set -E; trap "echo 'a[\$(mark)]'" ERR; echo $(( $(wc -l < none) ))
	f() { echo $(( $(false | wc -l) )); }; trap "echo '+a[\$(mark)]'" err; set -o errtrace -o pipefail; f
	declare -i x; x='a[$(mark)]'
	declare -i REPLY; read <<< 'a[$(mark)]'
	declare -n x='a[$(mark)]'; echo $x
	declare -a x='($(mark))'
	x=(); y='($(mark))'; declare x="$y"
	declare 'a[$(mark)]=1'
	OPTIND='a[$(mark)]'
	printf -v 'a[$(mark)]' x
	x='-va[$(mark)]'; printf "$x" y
	read 'a[$(mark)]' <<< x
	a=(1); unset 'a[$(mark)]'
	test -v 'a[$(mark)]'
	[[ -v 'a[$(mark)]' ]]
	x='-v a[$(mark)]'; [ $x ]
	mapfile -c 1 -C mark <<< x
	jobs -x mark
	env -u X A=b timeout -s KILL 9 nice -5 stdbuf -o0 nohup mark
	env -S mark
	x='9 mark'; timeout $x ls
	echo x | xargs mark
	xargs -E $(wc -l < none) ls mark
	dash -c 'xargs -E $RANDOM ls mark'
	find . -maxdepth 0 "$(pwd < none)-exec" mark \;
	echo mark | xargs env
	echo mark | xargs -I ls env ls
	echo mark | xargs -I{} sh -c 'echo; {}'
	echo mark | xargs -I{} -L1 env
	find . -maxdepth 0 -exec mark {} +
	find . -maxdepth 0 -exec true \; -execdir mark \;
	x=';'; find . -maxdepth 0 -exec true "$x" -exec mark \;
	x=-exec; find . -maxdepth 0 "$x" mark \;
	x=.; for i in 1 2; do find . -maxdepth 0 "$x" mark \; ; x=-exec; done
	find . -maxdepth 0 {-exec,mark} \;
	find "$(which mark)" -exec {} \;
	echo | sed 'e mark'
	echo mark | sed 's/x*//e'
	echo mark | sed -n -e p --expression='s,[,],,;e'
	echo mark | sed ':a e'
	awk 'BEGIN { system ("mark") }'
	awk 'BEGIN { "mark" | getline }'
	awk 'BEGIN { print | "mark" }'
	awk 'BEGIN { a = 1; b = (a) / 1; system("mark"); b = a / 1 }'
	awk 'BEGIN { if (/"/) x = 1; system("mark") } # "'
	awk 'BEGIN { x = 1system("mark") }'
	seq 9999 | sort -S 1k -T . --compress-prog=mark
	git -c alias.x='!mark' x
	GIT_EXTERNAL_DIFF=mark git diff --no-index /dev/null "$(which mark)"
`
