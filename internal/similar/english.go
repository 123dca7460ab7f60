package similar

import (
	"strings"
	"sync"
)

// commonWords are in nearly every report. A queue of a few reports is too short to show that by counting.
var commonWords = sync.OnceValue(func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(`the and for that this with from are was were has have had not but can could may might will would
		should when which while who where what then than there their they them you your our its any all also into via such been being does
		did how out use used using only other some these those more before after prior through within without because due if allow allows
		attack attacker vulnerability vulnerable security issue report reporter version versions affected fix fixed patch patched
		steps reproduce impact description summary hello thanks please regards found cause lead result possible example http https com www`) {
		words[stem(word)] = true
	}
	return words
})

// weaknesses has a line for each weakness, with the ways in which reports name it. The first is what is stored.
const weaknesses = `xss, cross site scripting, script injection, arbitrary web script, html injection, arbitrary javascript
csrf, xsrf, cross site request forgery
ssrf, server side request forgery
sqli, sql injection, arbitrary sql
xxe, external entity
rce, code execution, execute code, arbitrary code, code injection, execute remote code
command injection, command execution, shell injection, arbitrary commands, execute commands, shell metacharacters, shell commands
dos, denial of service, redos
redos, regular expression denial, catastrophic backtracking, inefficient regular expression, regex denial
exhaustion, exhaust, consumption, consume, excessive memory, out of memory, memory leak
crash, panic, segfault, segmentation fault, abort, assertion failure
infinite loop, endless loop, hang, loop forever
uaf, use after free, dangling pointer, freed memory, deleted object, double free
buffer overflow, buffer overrun, heap overflow, stack overflow, out of bounds write, oob write
over read, overread, out of bounds read, oob read, read out of bounds, read past
memory corruption, corrupt memory, heap corruption, memory safety
integer overflow, integer underflow, wraparound
null pointer, nil pointer, null dereference
path traversal, directory traversal, dot dot, zip slip, lfi, file inclusion
arbitrary files, file disclosure, file read, read files
privilege escalation, elevation of privilege, escalation of privilege, gain privileges, escalate privileges, elevate privileges, eop, lpe
sensitive information, disclose, disclosure, leak, expose, exposure
authentication bypass, bypass authentication, auth bypass, unauthenticated, missing authentication, improper authentication, without authentication
access control, authorization, authorisation, unauthorized, idor, access restrictions, permission check
open redirect, redirect users to arbitrary, unvalidated redirect
deserialization, deserialisation, deserialize, unserialize, unmarshal, pickle, object injection
race condition, toctou, time of check, data race
timing attack, timing leak, side channel, constant time, variable time
man in the middle, mitm, certificate validation, certificate verification, hostname verification
crlf, response splitting, header injection
prototype pollution, __proto__
symlink, symbolic link
spoof, impersonate, forge
type confusion, incompatible type
bypass, circumvent, evade
format string, format specifier
uninitialized, uninitialised, not initialize, not properly initialize
recursion, recursive, stack exhaustion, stack consumption, deeply nested
division by zero, divide by zero, zero division, floating point exception
temporary file, temp file, tmp, temporary directory
predictable, random, entropy, guess, prng
hardcoded, hard coded, fixed key, default password, static key
world readable, world writable, weak permissions, insecure permissions, file permissions, umask
request smuggling, transfer encoding, desync
same origin, cross origin, cross domain, cors
sanitize, sanitise, sanitization, sanitisation, sanitation, unsanitized, unsanitised, escape, unescaped
out of bounds, bounds check, boundary check, array index, off by one, buffer overflow, over read, overread, oob
overwrite, arbitrary file write, write arbitrary files, create arbitrary files
cleartext, plaintext, clear text, plain text, unencrypted
search path, library path, current working directory, dll hijacking`
