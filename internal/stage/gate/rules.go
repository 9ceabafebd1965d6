package gate

// A rule is one reason to hold or flag a change.
type rule struct {
	name   string
	level  Level
	reason string
	// paths are the names it covers, in any folder and any letter case, with all that lies below them.
	// A component may have one "*". Rules without paths are applied by the code that names them.
	paths string
	// compare, if set, judges a file by what changed in it rather than by its name alone.
	compare comparison
	// whole makes a folder one entry, with one --accept.
	whole bool
	// apart keeps the entry out of a folder that is accepted whole.
	apart bool
}

// ruleID indexes rules. docs/gate.md lists the same table, and a test keeps the two alike.
type ruleID uint8

const (
	noRule ruleID = iota
	gitHook
	gitConfig
	gitInclude
	gitCommand
	gitRedirect
	gitSubmodules
	gitPending
	gitIndex
	gitAttributes
	gitRepository
	gitRemoved
	vcsConfig
	hookManager
	folderEntry
	toolVersion
	shellStartup
	editorConfig
	agentConfig
	ciWorkflow
	packageConfig
	installScript
	pythonStartup
	pathProgram
	dependencies
	cordonPolicy
	hiddenPath
	protectedPath
	secretInside
	linkOut
	linkIn
	setuidBit
	specialFile
	sharedWrite
	massDeletion
	trackedFolder
	unjudged
	buildScript
	testConfig
	dependencyChange
	newExecutable
	deletedFolder
	gitRemote
	gitHistory
	ruleCount
)

var rules = [ruleCount]rule{
	gitHook:    {name: "git-hook", level: Held, reason: "git runs it at a commit, checkout or push"},
	gitConfig:  {name: "git-config", level: Held, reason: "git config can name commands to run and places to push to", paths: ".gitconfig .config/git .lfsconfig"},
	gitInclude: {name: "git-include", level: Held, reason: "git reads it as config"},
	gitCommand: {name: "git-command", level: Held, reason: "your git config names it as a command"},
	gitRedirect: {
		name: "git-redirect", level: Held, reason: "it sends git to another folder, with that folder's config, hooks or objects",
	},
	gitSubmodules: {name: "git-submodules", level: Held, reason: "git fetches and enters the repositories it lists", paths: ".gitmodules"},
	gitPending:    {name: "git-pending", level: Held, reason: "git runs the commands of an unfinished rebase or the like when it goes on"},
	gitIndex:      {name: "git-index", level: Held, reason: "the index would lead git to run or write something outside the tracked files"},
	gitAttributes: {
		name: "git-attributes", level: Held, reason: "it chooses which filter, diff and merge commands git runs",
		paths: ".gitattributes", compare: byAttributes,
	},
	gitRepository: {name: "git-repository", level: Held, reason: "it makes a git repository whose config or hooks git would obey"},
	gitRemoved:    {name: "git-removed", level: Held, reason: "it takes away a git repository, with its history"},
	vcsConfig: {
		name: "vcs-config", level: Held, reason: "version control runs the hooks and extensions it names",
		paths: `.hg/hgrc .hg/hgrc-not-shared .hg/sharedpath .hgrc .hgsub .sl/config .sl/sharedpath .jj/repo/config.toml
			.jj/workspace-config.toml .jj/repo/store/git_target .bzr/branch/branch.conf .fossil-settings _darcs/prefs .pijul/config`,
	},
	hookManager: {
		name: "hook-manager", level: Held, reason: "a hook manager runs it at a commit",
		paths: `.husky .huskyrc* husky.config.* .githooks .git-hooks .pre-commit-config.yaml .pre-commit-config.yml prek.toml
			lefthook.* .lefthook* lefthook-local.* .config/lefthook* .overcommit.yml .lintstagedrc* lint-staged.config.*
			.simple-git-hooks* simple-git-hooks.* captainhook.json grumphp.yml hk.pkl .cargo-husky`,
	},
	folderEntry: {
		name: "folder-entry", level: Held, reason: "direnv, mise or the like acts on it when you enter the folder",
		paths: `.envrc .envrc.* mise.toml mise.*.toml .mise.* .mise mise/config* mise/conf.d .config/mise* .rtx.toml .config/direnv
			.autoenv* .rvmrc .sdkmanrc .shadowenv.d .flox devbox.json devenv.nix devenv.yaml .prototools`,
	},
	toolVersion: {
		name: "tool-version", level: Held, reason: "a version manager would run a toolchain from a path that it names",
		paths:   ".tool-versions .python-version .ruby-version .node-version .nvmrc .go-version .java-version rust-toolchain rust-toolchain.toml",
		compare: byVersions,
	},
	shellStartup: {
		name: "shell-startup", level: Held, reason: "a shell or a login runs it on starting",
		paths: `.bashrc .bashrc.d .bash_profile .bash_login .bash_logout .bash_aliases .profile .zshrc .zshenv .zprofile .zlogin .zlogout
			.kshrc .cshrc .tcshrc .xonshrc .xprofile .xinitrc .tmux.conf .ssh .config/fish .config/nushell .config/autostart
			.config/systemd .config/environment.d`,
	},
	editorConfig: {
		name: "editor-config", level: Held, reason: "an editor or debugger runs what it names when it opens the folder",
		paths: `.vscode *.code-workspace .devcontainer .devcontainer.json .idea .run .fleet .zed .helix *.sublime-project .exrc .vimrc
			.lvimrc .nvimrc .nvim.lua .lazy.lua .vim .config/nvim .ycm_extra_conf.py .dir-locals.el .dir-locals-2.el .emacs .emacs.d
			.gitpod.yml .replit .gdbinit .lldbinit .pdbrc .rprofile .ripgreprc`,
	},
	agentConfig: {
		name: "agent-config", level: Held, reason: "a coding agent obeys it: settings, hooks, MCP servers, skills or instructions",
		paths: `.claude .claude.json .claude-plugin claude.md claude.local.md agents.md agent.md agents.override.md .agents .mcp.json mcp.json
			.codex .gemini gemini.md .qwen qwen.md .cursor .cursorrules .windsurf .windsurfrules .clinerules .roo .roomodes .roorules
			.kilocode .kiro .continue .amazonq .junie .openhands .goosehints .aider.conf.yml .opencode opencode.json opencode.jsonc
			.crush.json skill.md .github/copilot-instructions.md .github/instructions .github/prompts .github/agents
			.github/chatmodes .github/hooks .github/skills`,
	},
	ciWorkflow: {
		name: "ci-workflow", level: Held, reason: "CI runs it, with the project's secrets, after a push",
		paths: `.github/workflows .github/actions .github/dependabot.yml .gitlab-ci.yml .gitlab/ci .circleci .buildkite .travis.yml
			.drone.yml .woodpecker* .forgejo/workflows .gitea/workflows azure-pipelines* .azure-pipelines bitbucket-pipelines.yml
			jenkinsfile appveyor.yml .appveyor.yml .cirrus.yml cloudbuild.yaml cloudbuild.yml buildspec.yml .teamcity .tekton .semaphore`,
	},
	packageConfig: {
		name: "package-config", level: Held, reason: "it tells a package manager where to fetch from or what to run",
		paths: `.npmrc .yarnrc .yarnrc.yml .pnpmfile.* pnpmfile.js pnpm-workspace.yaml bunfig.toml .corepack.env pip.conf pip.ini .pypirc
			.pydistutils.cfg uv.toml poetry.toml pdm.toml .pdm-python .condarc .cargo/config .cargo/config.toml .bundle/config .gemrc
			.config/go/env .mvn .m2/settings.xml gradle-wrapper.* .gradle/init* nuget.config .bazeliskrc .bowerrc .terraformrc`,
	},
	installScript: {
		name: "install-script", level: Held, reason: "a package manager runs it during an install",
		paths: "binding.gyp package.json5 package.yaml hatch_build.py pdm_build.py",
	},
	pythonStartup: {
		name: "python-startup", level: Held, reason: "Python runs it at every start",
		paths: "sitecustomize sitecustomize.* usercustomize usercustomize.* .pythonrc* .pythonstartup",
	},
	pathProgram: {name: "path-program", level: Held, reason: "it is a program in a folder on your PATH"},
	dependencies: {
		name: "dependencies", level: Held, reason: "installed dependencies, which nobody reviews and your tools run", whole: true,
		paths: `node_modules bower_components jspm_packages .pnpm-store .yarn .pnp.* .venv venv/bin site-packages dist-packages
			__pypackages__ .eggs .tox .nox .pixi .direnv .devenv vendor/bundle .terraform`,
	},
	cordonPolicy:  {name: "cordon-policy", level: Held, reason: "it is the policy of later runs", paths: "cordon.toml .config/cordon"},
	hiddenPath:    {name: "hidden", level: Held, reason: "the run was not shown this file, and would replace it unseen", apart: true},
	protectedPath: {name: "protected", level: Held, reason: "it is covered by --protect", apart: true},
	secretInside:  {name: "secret", level: Held, reason: "it contains a secret that the run was given", apart: true},
	linkOut:       {name: "link-out", level: Held, reason: "the link leads out of the workspace"},
	linkIn:        {name: "link-in", level: Held, reason: "the link gives a second name to files that are held"},
	setuidBit:     {name: "setuid", level: Held, reason: "it would run with its owner's or group's rights", apart: true},
	specialFile:   {name: "special-file", level: Held, reason: "a FIFO, socket or device can hang or mislead what opens it", apart: true},
	sharedWrite:   {name: "shared-write", level: Held, reason: "its mode lets other users of this machine plant files that your tools run"},
	massDeletion:  {name: "mass-deletion", level: Held, reason: "a large share of the tracked files is deleted"},
	trackedFolder: {name: "tracked-folder", level: Held, reason: "a whole tracked folder is deleted, and nobody reviews this apply"},
	unjudged:      {name: "unjudged", level: Held, reason: "the gate could not tell whether it is safe"},

	buildScript: {
		name: "build-script", level: Flagged, reason: "it runs when you build or lint",
		paths: `makefile gnumakefile *.mk makefile.am configure configure.ac cmakelists.txt *.cmake meson.build build.rs build.zig
			*.gradle *.gradle.kts gradlew mvnw build.xml build.sbt build.bazel module.bazel *.bzl .bazelrc justfile .justfile
			taskfile.yml taskfile.yaml rakefile sconstruct magefile.go dockerfile* containerfile docker-compose.* compose.yaml compose.yml
			vagrantfile *.nix *.csproj *.targets *.config.js *.config.cjs *.config.mjs *.config.ts .eslintrc* .prettierrc.*js
			gulpfile.js gruntfile.js`,
	},
	testConfig: {name: "test-config", level: Flagged, reason: "it runs before any test does", paths: "conftest.py pytest.ini tox.ini noxfile.py .mocharc.*"},
	dependencyChange: {
		name: "dependency-change", level: Flagged, reason: "it decides which packages are installed",
		paths: `package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock bun.lockb deno.json deno.lock go.mod go.sum go.work
			cargo.toml cargo.lock setup.cfg pipfile pipfile.lock poetry.lock uv.lock pdm.lock environment.yml gemfile gemfile.lock
			*.gemspec composer.lock pom.xml mix.exs mix.lock pubspec.yaml package.swift`,
	},
	newExecutable: {name: "new-executable", level: Flagged, reason: "it is a new program"},
	deletedFolder: {name: "deleted-folder", level: Flagged, reason: "a whole folder is deleted"},
	gitRemote:     {name: "git-remote", level: Flagged, reason: "git gains a place to fetch from and push to"},
	gitHistory:    {name: "git-view", level: Flagged, reason: "it changes what git status or git log shows"},
}

// A binding gives paths to a rule, with a comparison of their own.
type binding struct {
	paths   string
	rule    ruleID
	compare comparison
}

// manifests are files of everyday work that have a few dangerous parts.
var manifests = []binding{
	{"package.json", installScript, byPackageJSON},
	{"composer.json", installScript, byComposerJSON},
	{"pyproject.toml", installScript, byPyproject},
	{"setup.py", installScript, bySetupPy},
	{"requirements*.txt requirements/*.txt constraints*.txt", packageConfig, byRequirements},
	{"*.pth", pythonStartup, byPth},
}

// gitFiles are paths within a git folder. Objects, refs and logs are not here: they are ordinary.
var gitFiles = []binding{
	{"hooks", gitHook, byName},
	{"hooks/*.sample", noRule, byName}, // written by git init, and never run under this name
	{"config config.worktree", gitConfig, byGitConfig},
	{"remotes/* branches/*", gitConfig, byName}, // remotes, as git once stored them and still reads them
	{"commondir gitdir objects/info/alternates objects/info/http-alternates", gitRedirect, byName},
	{"rebase-merge rebase-apply sequencer bisect_names", gitPending, byName},
	{"info/attributes", gitAttributes, byAttributes},
	{"info/grafts refs/replace/*", gitHistory, byName},
}

// dependencyMarkers are files that show their folder to be installed dependencies. A marker with a
// folder name counts only there. If the folder has other work in it, only the parts are held.
var dependencyMarkers = []struct{ marker, folder, parts string }{
	{"pyvenv.cfg", "", "pyvenv.cfg bin lib lib64 include"},
	{"conda-meta", "", "conda-meta bin lib etc"},
	{"modules.txt", "vendor", ""},  // go mod vendor
	{"autoload.php", "vendor", ""}, // Composer
}
