package library

import (
	"strings"
	"sync"
)

// SearchPath is the symbol through which a Python program can make any folder importable.
const SearchPath = "sys.path"

const pythonDefaults = `
	__future__ abc argparse array ast asyncio atexit base64 binascii bisect builtins bz2 calendar cmath codecs
	collections colorsys concurrent.futures configparser contextlib contextvars copy csv dataclasses datetime decimal
	difflib email enum errno filecmp fileinput fnmatch fractions functools getopt glob graphlib gzip hashlib heapq hmac html
	http.HTTPStatus http.cookies importlib io ipaddress itertools json keyword locale logging lzma math mimetypes numbers operator os
	pathlib platform pprint queue random re reprlib sched secrets shlex shutil signal sqlite3 stat statistics string
	struct sys tarfile tempfile textwrap threading time timeit token tokenize tomllib traceback tracemalloc types typing unicodedata
	unittest urllib.error urllib.parse uuid warnings weakref xml.dom xml.etree zipfile zlib zoneinfo
	numpy pytest typing_extensions`

// Python returns the table for Python.
var Python = sync.OnceValue(func() *Library {
	l := newLibrary("builtins", pythonDefaults)
	l.guard("builtins os os.path sys shutil pathlib asyncio importlib")
	l.alias("os", "posix nt")
	l.alias("os.path", "posixpath ntpath")
	l.alias("builtins", "builtins.__builtins__")
	l.alias("pathlib.Path", "pathlib.PosixPath pathlib.WindowsPath")
	l.harmless("os", "_exit")
	l.harmless("sys", "path __stdin__ __stdout__ __stderr__ __excepthook__")

	l.effect(Delete, "os", "remove unlink rmdir removedirs")
	l.effect(Delete, "shutil", "rmtree")
	l.methods(Delete, "pathlib.Path", "unlink rmdir", Method{After: "pathlib"})

	l.effect(Spawn, "os", `system popen fork forkpty kill killpg startfile posix_spawn posix_spawnp
		execl execle execlp execlpe execv execve execvp execvpe spawnl spawnle spawnlp spawnlpe spawnv spawnve spawnvp spawnvpe`)
	l.effect(Spawn, "asyncio", "create_subprocess_exec create_subprocess_shell")
	l.effect(Spawn, "concurrent.futures", "ProcessPoolExecutor process")
	l.effect(Spawn, "signal", "pidfd_send_signal")
	l.methods(Spawn, "asyncio.loop", "subprocess_exec subprocess_shell", Method{After: "asyncio"})
	l.whole(Spawn, `subprocess _posixsubprocess asyncio.subprocess multiprocessing pty pipes webbrowser venv ensurepip pip
		pexpect sh plumbum numpy.f2py numpy.distutils`)
	l.harmless("subprocess", "CompletedProcess TimeoutExpired list2cmdline")
	l.harmless("multiprocessing", "cpu_count")

	l.whole(Connect, `socket _socket ssl socketserver http.client http.server urllib.request urllib.robotparser ftplib smtplib
		poplib imaplib nntplib telnetlib xmlrpc wsgiref.simple_server requests httpx urllib3 aiohttp websockets paramiko`)
	l.harmless("socket", "error timeout gaierror gethostname htonl htons ntohl ntohs inet_aton inet_ntoa inet_pton inet_ntop")
	l.harmless("requests", "exceptions codes")
	for _, module := range []string{"asyncio", "asyncio.streams"} {
		l.effect(Connect, module, "open_connection open_unix_connection start_server start_unix_server")
	}
	l.methods(Connect, "asyncio.loop", "create_connection create_server create_datagram_endpoint create_unix_connection "+
		"create_unix_server sock_connect getaddrinfo getnameinfo", Method{After: "asyncio", Common: true})
	l.effect(Connect, "logging.handlers", "SocketHandler DatagramHandler SysLogHandler SMTPHandler HTTPHandler")
	l.effect(Connect, "numpy", "DataSource")

	l.effect(Env, "os", "environ environb getenv getenvb putenv unsetenv path.expandvars")
	l.whole(Env, "dotenv")

	l.effect(Eval, "builtins", "eval exec compile breakpoint")
	l.effect(Eval, "sys", "breakpointhook")
	l.effect(Eval, "types", "CodeType")
	l.effect(Eval, "typing", "get_type_hints ForwardRef")
	l.effect(Eval, "typing_extensions", "get_type_hints")
	l.effect(Eval, "timeit", "timeit repeat Timer main")
	l.role(Times, "timeit", "timeit repeat Timer")
	l.effect(Eval, "numpy", "ctypeslib testing.runstring testing.measure")
	l.effect(Eval, "pandas", "eval read_pickle")
	l.effect(Eval, "yaml", "unsafe_load unsafe_load_all UnsafeLoader Loader")
	l.methods(Eval, "sqlite3.Connection", "load_extension", Method{After: "sqlite3"})
	for module := range strings.FieldsSeq("pickle _pickle marshal dill cloudpickle") {
		l.effect(Eval, module, "load loads Unpickler")
	}
	l.whole(Eval, "code codeop runpy pdb bdb doctest shelve ctypes cffi logging.config zipimport")

	l.effect(Unknown, "builtins", "globals locals __loader__ __spec__")
	l.effect(Unknown, "sys", "modules meta_path path_hooks path_importer_cache")
	l.effect(Unknown, "importlib", "util machinery abc metadata")
	l.effect(Unknown, "inspect", "getmembers getmodule getattr_static getclosurevars")
	l.effect(Unknown, "gc", "get_objects get_referrers get_referents")
	l.effect(Unknown, "pytest", "main console_main")
	l.whole(Unknown, "pkgutil pydoc")
	l.Internals = set(`__globals__ __builtins__ __subclasses__ __self__ __closure__ __loader__ __spec__ __import__
		f_globals f_locals f_builtins`)
	for name := range strings.FieldsSeq("os sys shutil subprocess socket ssl builtins importlib posixpath pathlib pickle inspect ctypes") {
		l.Borrowed[name], l.Borrowed["_"+name] = name, name
	}
	l.Borrowed["bltns"] = "builtins" // in enum

	l.role(Imports, "", "builtins.__import__ importlib.import_module importlib.__import__ pytest.importorskip")
	l.role(Gets, "builtins", "getattr")
	l.role(Patches, "", "builtins.hasattr builtins.setattr builtins.delattr unittest.mock.patch.object")
	l.role(PatchesNamed, "unittest.mock", "patch patch.dict patch.multiple")
	l.role(Patches, "pytest.MonkeyPatch", "setattr delattr")
	l.alias("pytest.MonkeyPatch", "builtins.<monkeypatch>") // how reduce.py marks the fixture
	l.role(GetsNamed, "operator", "attrgetter methodcaller")
	l.role(Inspects, "", "builtins.dir importlib.reload")
	l.role(Namespace, "builtins", "vars")
	return l
})
