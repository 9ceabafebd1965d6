package library

import (
	"strings"
	"sync"
)

// Symbols for what JavaScript can build code from without naming Function. Any object's constructor is a
// function, and a function's constructor is Function.
const (
	AnyFunction = "<function>"
	Constructor = "<constructor>"
)

const javascriptDefaults = `
	assert async_hooks buffer console crypto events fs module os path perf_hooks process querystring readline stream
	string_decoder timers url util zlib node:test
	@jest/globals chai vitest`

// JavaScript returns the table for JavaScript and TypeScript. A slash in a module's name is a dot here.
var JavaScript = sync.OnceValue(func() *Library {
	l := newLibrary("globalThis", javascriptDefaults)
	l.guard("globalThis process fs fs.promises module")
	l.alias("globalThis", "globalThis.globalThis globalThis.global globalThis.window globalThis.self")
	l.Borrowed["<this>"] = "globalThis" // how the front end marks a this outside any function
	l.alias("module", "globalThis.module globalThis.require.main module.Module module.parent")
	// node -e makes globals of the built-in modules.
	for name := range strings.FieldsSeq("process fs child_process cluster worker_threads net tls http https http2 dgram dns vm repl inspector wasi") {
		l.alias(name, "globalThis."+name)
	}
	l.Borrowed["process"] = "process"
	l.gives("process", "process", "on once off addListener prependListener prependOnceListener removeListener removeAllListeners setMaxListeners")

	l.effect(Delete, "fs", "rm rmSync rmdir rmdirSync unlink unlinkSync promises.rm promises.rmdir promises.unlink")
	l.whole(Delete, "rimraf del")
	l.effect(Delete, "fs-extra", "rm rmSync rmdir rmdirSync unlink unlinkSync remove removeSync emptyDir emptyDirSync")

	l.whole(Spawn, "child_process cluster execa shelljs zx cross-spawn")
	l.effect(Spawn, "", "process.kill process.execve node:test.run")

	l.whole(Connect, "net tls http https http2 dgram dns inspector axios node-fetch undici got ws")
	l.harmless("net", "isIP isIPv4 isIPv6")
	l.effect(Connect, "globalThis", "fetch WebSocket EventSource XMLHttpRequest navigator.sendBeacon")

	l.effect(Env, "process", "env loadEnvFile report")
	l.whole(Env, "dotenv")

	l.effect(Eval, "globalThis", "eval Function Worker WebAssembly")
	l.effect(Eval, "", "process.dlopen worker_threads.Worker")
	l.whole(Eval, "vm repl wasi")
	l.alias(AnyFunction, "globalThis.Function.prototype")
	l.alias("globalThis.Function", AnyFunction+".constructor "+Constructor+".constructor")
	l.Borrowed["constructor"] = Constructor
	l.gives("globalThis.Function", "", Constructor) // so that only a call of what it built is refused
	l.gives(AnyFunction, "globalThis", "Object.getPrototypeOf Reflect.getPrototypeOf")

	l.effect(Unknown, "process", "binding mainModule")
	l.effect(Unknown, "module", "constructor children paths load register registerHooks runMain prototype _compile")
	l.gives("module", "", "module")
	l.effect(Unknown, "globalThis", "Deno Bun require.cache require.extensions")
	l.effect(Unknown, "", "vitest.node")

	l.role(Imports, "", "globalThis.require globalThis.import module.require process.getBuiltinModule")
	l.harmless("globalThis.require", "resolve")
	l.gives("globalThis.require", "module", "createRequire")
	l.role(Gets, "globalThis", "Reflect.get")
	l.role(Inspects, "globalThis", "Object.keys Reflect.has")
	l.role(Patches, "node:test", "mock.method")
	l.alias("jest", "globalThis.jest globalThis.vi vitest.vi @jest.globals.jest")
	l.role(Patches, "jest", "spyOn")
	l.role(Imports, "jest", "mock requireActual requireMock createMockFromModule importActual importMock")
	return l
})
