package analysis

import (
	"slices"
	"strings"
)

// fillers say nothing about where a flaw is: grammar, and the words of every report.
const fillers = `a about above after again against all also although always am an and another any are as at be
because been before being below between both but by can cannot could did do does doing done due during each eg either
else etc even ever every for from further had has have having he hello hence her here hi his how however ie if in
including instead into is it its itself just least less like likely many may me might more most much must my neither
no nor not now of off on once one only onto or other others otherwise our out over own per please rather same several
shall she should since so some such than thank thanks that the their them then there thereby therefore these they this
those though through thus to too two under unless until up upon us use used uses using very via show shows repository additionally note known available exists discovered due was we well were what
when whenever where whereby whether which while who whose why will with within without would yet you your
ability able abuse actor advisory affect affected affects allow allowed allowing allows application applications
arbitrary attack attacker attackers attacks bug carefully case cases cause caused causes causing certain com
consequence correctly could craft crafted cve cwe denial describe description dos earlier exploit exploitable
exploitation exploited exploiting fix fixed flaw found ghsa github impact impacted improper improperly incorrect
incorrectly insufficient issue issues later lead leading leads library malicious maliciously mitigate mitigation occur
occurs org particular patch patched poc possible possibly potential potentially previously prior problem proper
properly reproduce result resulting results security severity specially specific specifically steps successful
successfully sufficiently summary susceptible trigger triggered unexpected unexpectedly untrusted upgrade vector
version versions vulnerabilities vulnerability vulnerable way workaround workarounds
aka among certainly consider considered demonstrated depending effectively eventually fact fixes important indirectly
intended involving leverage leveraging made necessary often patches regarding related released respectively simply still
unspecified usually various vectors`

// boilerplate is in every program, and so in every proof of concept.
const boilerplate = "main name import include define int char void return def print printf self const var let func function true false"

// vague words may stand in the flawed code, but more often only describe the attack.
const vague = `feature functionality injection neutralization privileges restriction access amount bypass call called caller check condition consume consumption contain containing
corruption crash critical data disclosure error escalation excessive exhaustion exposure function handle handling
information input large leak local main memory method missing new number package panic privilege process program provide
provided remote resource return send sensitive service supplied supply system unauthorized uncontrolled user
validation value`

// common words are in the reports on many projects, so each says less about this one.
const common = `account add address admin api attribute authenticated base browser class client code configuration content control
create credential default different disable element enable endpoint execute field file follow form gain get git
header high host html http id implement inject java javascript key link list log make message module name non object open
operation page parameter parse part pass path perform permission protect read recommend reference release request require
response restrict run sanitize script server session set source store target time trust type update upload url verify web write xss
cpu csrf forgery heap overflow sql ssrf traversal`

// jargon names classes of flaw in words that mean something else in code.
const jargon = `xss stored|xss reflected|stored xss|reflected xss|stored cross site scripting|` +
	`reflected cross site scripting|cross site scripting|cross site|cross site request forgery|server side request forgery|denial of service|` +
	`man in the middle|code execution|race condition|out of bounds|use after free|side channel|infinite loop|` +
	`heap based buffer overflow|stack based buffer overflow|heap buffer overflow|open source|context dependent|` +
	`stack overflow|stack exhaustion|pointer dereference|resource exhaustion|resource consumption|proof of concept`

// places follow the words that say where a flaw is, and effects come before those that say only what it leads to.
const (
	places = "component feature page endpoint module function plugin method class functionality view handler filter field form " +
		"parameter option parser api service app section tab panel command backend middleware helper controller action"
	effects = "allow allows could lead resulting attacker attackers"
)

// abbreviations pairs words with the short forms that programmers give them.
const abbreviations = `address:addr allocate:alloc argument:arg attribute:attr authenticate:auth authorize:authz
buffer:buf certificate:cert command:cmd configuration:config configuration:conf configuration:cfg connection:conn
context:ctx credential:cred database:db destination:dst directory:dir document:doc environment:env expression:expr
extension:ext filesystem:fs header:hdr identifier:id index:idx initialize:init integer:int length:len maximum:max
message:msg minimum:min option:opt parameter:param password:passwd permission:perm private:priv public:pub random:rand
reference:ref repository:repo request:req response:resp session:sess signature:sig temporary:tmp temporary:temp
tls:ssl ssl:tls transaction:tx variable:var verification:verify`

const (
	// notNames look like identifiers, but are in reports on any project.
	notNames = "xss csrf sql ssrf rce dos cpu url api http html php javascript"
	// browserCues name the flaws that a browser's code can have.
	browserCues = "xss|cross-site scripting|cross site scripting|html injection"
)

// concepts gives, for the words that name a class of flaw, words of the code that tends to have it.
var concepts = [...]struct{ cues, code string }{
	{"traversal|zip slip|outside of the|outside the", "path join clean file dir symlink extract open"},
	{"timing|constant time|constant-time", "compare equal hmac signature secret"},
	{"xss|cross-site scripting|cross site scripting", "html escape render template sanitize write"},
	{"sql injection|sqli", "sql query select where exec"},
	{"command injection|code execution|shell injection", "exec command shell spawn args"},
	{"ssrf|server-side request|server side request", "url host fetch dial ip"},
	{"csrf|cross-site request|cross site request", "csrf token origin cookie"},
	{"open redirect", "redirect location url"},
	{"memory|allocat|bomb", "read size length make alloc buffer limit"},
	{"out of bounds|out-of-bounds|out of range|buffer overflow|over-read", "len length offset index parse decode unmarshal"},
	{"compress|deflate", "flate inflate gzip zlib decompress"},
	{"file permission|permissive|world-readable", "chmod mode perm mkdir umask"},
	{"panic|crash", "parse decode unmarshal read"},
	{"stack overflow|stack exhaustion|recursi|deeply nested", "depth parse nested"},
	{"infinite loop", "parse read next"},
	{"random|predictable|entropy", "rand generate seed"},
	{"authenticat|authoriz|authoris", "auth verify token permission"},
	{"smuggling|response splitting|crlf|header injection", "header parse chunked length newline"},
	{"signature|forge", "verify signature validate"},
	{"xxe|external entit", "xml parser entity"},
	{"deserializ|deserialis", "unmarshal decode load"},
	{"prototype pollution", "merge assign key proto"},
	{"race condition|data race", "lock mutex"},
}

// sinks gives, for the words that name a class of flaw, the calls where it tends to take effect.
var sinks = [...]struct{ cues, code string }{
	{browserCues, "innerHTML|.html(|html_safe|mark_safe|v-html|dangerouslySet|" +
		"<%=|<?=|echo |htmlspecialchars|scapeHtml|escape(|Markup(|{!!|</"},
	{"sql injection|sqli", "WHERE |ORDER BY|SELECT |execute(|query(|where("},
	{"traversal|zip slip|arbitrary file", "path.join|path.resolve|filepath.Join|File.join|new File(|" +
		"extractall|ZipEntry|send_file|sendFile|realpath|abspath|file_get_contents|.."},
	{"command injection|shell injection|argument injection|arbitrary command", "subprocess|popen|system(|exec(|exec.Command|spawn|Open3|ProcessBuilder|shell"},
	{"xxe|external entit|dtd", "ParserFactory|BuilderFactory|XMLInputFactory|XMLReaderFactory|TransformerFactory|etree|simplexml_load|loadXML"},
	{"deserializ|deserialis", "pickle|unserialize(|readObject|ObjectInputStream|yaml.load|YAML.load|Marshal.load"},
	{"ssrf|server-side request|server side request", "requests.get|urlopen|curl_|fetch(|axios|Net::HTTP|openConnection|http.Get|file_get_contents"},
	{"redos|regular expression|regex|backtrack", "re.compile|Pattern.compile|RegExp|Regexp|preg_|=~|.replace(/|]+|]*|\\s*|.*"},
	{"open redirect", "redirect(|redirect_to|sendRedirect|Redirect(|Location"},
	{"unsound|undefined behavio|use after free|use-after-free|double free|uninitiali|data race", "unsafe |free("},
	{"buffer overflow|out of bounds|out-of-bounds|over-read", "memcpy|strcpy|strncpy|sprintf|memmove|unsafe "},
	{"random|predictable|entropy", "Math.random|new Random|math/rand|mt_rand|rand(|random."},
	{"prototype pollution", "__proto__|[key] =|hasOwnProperty"},
}

// endings are removed to find a stem, first match first, and added to find its spellings.
var endings = [...]string{
	"izations", "ization", "ications", "ication", "ations", "ation", "ators", "ator", "ating", "ated", "ates", "ate",
	"izers", "izer", "izing", "ized", "izes", "ize", "ments", "ment", "ities", "ity", "ings", "ing", "ions", "ion",
	"iers", "ier", "ies", "ied", "ying", "ers", "er", "ors", "or", "ed", "es", "ly", "e", "s", "y",
}

// stem maps the forms of an English word to one string: parse, parser and parsing to "pars".
func stem(word string) string {
	for _, ending := range endings {
		base, ok := strings.CutSuffix(word, ending)
		if !ok || len(base) < 3 || len(base) < 4 && len(ending) > 1 && !isInflection(ending) || ending == "s" && hasAnySuffix(base, "s", "u") {
			continue
		}
		last := base[len(base)-1]
		if len(base) > 3 && last == base[len(base)-2] && !strings.ContainsRune("sfz", rune(last)) {
			return base[:len(base)-1]
		}
		return base
	}
	if len(word) > 4 && strings.HasSuffix(word, "ll") {
		return word[:len(word)-1]
	}
	return word
}

func isInflection(ending string) bool { return ending == "ed" || ending == "es" || ending == "ing" }

// spellings lists the words that have the given stem, so that source text needs no stemming.
func spellings(root string) []string {
	doubled := root + root[len(root)-1:]
	all := []string{root, doubled}
	for _, ending := range endings {
		all = append(all, root+ending, doubled+ending)
	}
	return slices.DeleteFunc(all, func(word string) bool { return stem(word) != root })
}
