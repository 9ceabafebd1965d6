package code

import "testing"

func TestJavaScriptRefusals(t *testing.T) {
	t.Parallel()
	examples := []example{
		{"const fs = require('fs')\nfs.rmSync('a')", "delete 2:1"},
		{"require('node:fs').promises.rm('a')", "delete 1:1"},
		{"import { unlink as u } from 'node:fs/promises'\nawait u('a')", "delete 2:7"},
		{"import * as all from 'fs'\nall.default.rmSync('a')", "delete 2:1"},
		{"import f, { promises } from 'fs'\nf.rm('a'); promises.rm('a')", "delete 2:1, delete 2:12"},
		{"const { promises: { rm: r = null } } = require('fs')\nr('a')", "delete 2:1"},
		{"let r;\n({ rmSync: r } = require('fs'));\nr('a')", "delete 3:1"},
		{"let rmSync;\n({ rmSync } = require('fs'));\nrmSync('a')", "delete 3:1"},
		{"const r = require, f = r(`fs`), k = 'rm'\nf[k + 'Sync']('a')", "delete 2:1"},
		{"const fs = await import('fs')\nfs?.['\\x72m']?.('a')", "delete 2:1"},
		{"const fs = require('fs')\nnames.forEach(fs.unlinkSync)", "delete 2:15"},
		{"const fs = require('fs')\nfs.rmSync.call(null, 'a')", "delete 2:1"},
		{"function f(m = require('fs')) { m.rm('a') }", "delete 1:33"},
		{"let m\nm ||= require('fs')\nm.rm('a')", "delete 3:1"},
		{"import { createRequire as c } from 'module'\nc(import.meta.url)('fs').rm('a')", "delete 2:1"},
		{"export { rmSync } from 'fs'", "delete 1:10"},
		{"var require\nrequire('fs').rm('a')", "delete 2:1"},
		{"\ufeff#!/usr/bin/env node\r\n/* é😀 */ require('fs').rm('a')\r\n", "delete 2:10"},
		{"const { exec } = require('child_process')\nexec('a')", "import 1:18, spawn 2:1"},
		{"import 'net'", "import 1:8"},
		{"import { unused } from 'left-pad'", "import 1:24"},
		{"require('test'); require('assert/../x')", "import 1:1, import 1:18"},
		{"fetch(a); new globalThis.WebSocket(a)", "connect 1:1, connect 1:15"},
		{"{ function fetch() {} }\n{ let fetch }\nfunction f(fetch) {}\nglobal.fetch(a)", "connect 4:1"},
		{"'use strict'; { function fetch() {} }\nfetch(a)", "connect 2:1"},
		{"if (process.env.NODE_ENV) a()", "env 1:5"},
		{"const { env } = process\nf(env[k])", "env 2:3"},
		{"const a = process.env.A\nf(a, a.length)", "env 1:11"},
		{"this.eval(a)", "eval 1:1"},
		{"process.env.A = 1", "env 1:1"},
		{"process.on('a', b).env.A", "env 1:1"},
		{"(function () { return this })().process.env.A", "env 1:2"},
		{"eval(a); (0, eval)(a); new Function(a)", "eval 1:1, eval 1:14, eval 1:28"},
		{"(() => {}).constructor(a)", "eval 1:2"},
		{"f([].map.constructor('1'))", "eval 1:3"},
		{"Object.getPrototypeOf(async function () {}).constructor", "eval 1:1"},
		{"a.constructor.constructor(b)", "eval 1:1"},
		{"x = [].map.constructor(b)()", "eval 1:5"},
		{"class A { static { eval(a) } [eval(b)] = eval(c) }", "eval 1:20, eval 1:31, eval 1:42"},
		{"require('fs')[k]('a')", "unknown 1:1"},
		{"require(name); import(name)", "unknown 1:1, unknown 1:16"},
		{"globalThis[k]", "unknown 1:1"},
		{"f(require('fs')); g(require)", "unknown 1:3, unknown 1:21"},
		{"const all = { ...require('fs') }", "unknown 1:18"},
		{"import('fs').then(f)", "unknown 1:1"},
		{"require.call(null, 'a')", "unknown 1:1"},
		{"export * from 'fs'", "unknown 1:1"},
		{"import fs from 'fs'\nexport const f = fs", "unknown 2:14"},
		{"arguments[1]('a')", "unknown 1:1"},
		{"with (a) b()", "unknown 1:1"},
		{"let é = ;", "syntax 1:9"},
		{"let a; let a", "syntax 1:12"},
	}
	expect(t, Rules{}, JavaScript, examples)
	expect(t, Rules{}, TypeScript, examples)
	expect(t, Rules{}, JavaScript, []example{{"let a: number", "syntax 1:6"}})
}

func TestTypeScriptPlacesAreInTheSource(t *testing.T) {
	t.Parallel()
	expect(t, Rules{}, TypeScript, []example{
		{"interface A {\n  rm(): void\n}\nimport fs = require('fs')\nenum E { X }\nconst n: Map<string, A> = (<any>fs as typeof fs)!.rmSync<A>('a')", "delete 6:33"},
		{"declare const process: any\nnamespace N {\n  export const k: string = process.env.K\n}", "env 3:28"},
		{"@sealed\nclass A {\n  constructor(private a: string = eval('1')) {}\n  @log m(): void { using r = fetch('a') }\n}", "eval 3:35, connect 4:30"},
		{"import type { Socket } from 'net'\nlet f: Function, e: typeof process.env", ""},
	})
	program := Program{FS: tree("a.tsx", "const A = (p: P) => <b c={eval(p)}>it's</b>"), Sources: []Source{{Name: "a.tsx"}}}
	expectEach(t, Rules{}, []Program{program}, []string{"eval a.tsx:1:27"})
}

func TestHonestJavaScript(t *testing.T) {
	t.Parallel()
	var examples []example
	for _, code := range []string{
		"",
		"const lines = require('fs').readFileSync(0, 'utf8').split('\\n'); console.log(lines[i], process.argv[2], 'eval(x)')",
		"function process(fs) { return fs.rm(1) }\nmodule.exports = { process }; [1].map(process)",
		"const fetch = (k) => cache[k]; fetch(1); /a/.exec(b); set.delete(1); list.unlink(a); expr.eval()",
		"if (require.main === module) main()\nif (typeof module !== 'undefined' && module.exports) module.exports.a = 1",
		"if (typeof window !== 'undefined') window.a = 1; globalThis.fetch = fake",
		"class A { a = this; copy() { return new this.constructor(this.a) } name() { return this.constructor.name } }",
		"var __assign = (this && this.__assign) || f; __assign(this)",
		"a instanceof Function; Function.prototype.call.bind(b); Object.getPrototypeOf(a).constructor === b",
		"import { test } from 'node:test'; import assert from 'node:assert/strict'; test('a', () => assert.ok(1))",
		"const fs = require('fs'); jest.spyOn(fs, 'readFileSync'); require('util').promisify(fs.readFile)",
		"process.stdin.on('data', (d) => process.stdout.write(d)); const stop = () => process.on('exit', f)",
		"class Q { #a = 1; process() { return #a in this && this.process(this.#a) } }\nout: for (const [a, ...b] of c) break out",
	} {
		examples = append(examples, example{code, ""})
	}
	expect(t, Rules{}, JavaScript, examples)
	expect(t, Rules{}, TypeScript, examples)
}
