package similar

// These words are in reports on any project, however rare they are in one queue. They were counted in 39,286 texts of the
// CVE list, as docs/evaluation.md says.

// generalWords are in at least 3% of them.
const generalWords = `access action admin aka android application arbitrary authenticated authentication availability based buffer bug bypass call certain
check code commands component compromise confidentiality configuration contains context control corruption crafted crash cross cve cvss
data delete denial device different directory discovered earlier easily enabled error execute execution exists exploit exploitable file
following free function gain handle html ibm improper including index information inject injection input integrity java kernel linux
local makes malicious management manager memory message microsoft module multiple name network obtain open oracle overflow page
parameter password path php plugin press privileges process products properly read related remote request require score scripting
sensitive server service site sql stack stored successful supported system traversal trigger unauthenticated unauthorized unknown
unspecified update url user validation value vectors web windows word xss`

// frequentWords are in at least 0.3%.
const frequentWords = `ability able about above absolute accept accesses accessible account acrobat active actor add additional addons address addressed
adjacent administration administrative administrator adobe advanced advised against agent air ajax alloc allocated already altering
another anti apache api app appear apple applets appliance arch archive argument array asp assertion assigned assisted associated attach
attachment attempts attribute audio auth author authorization automation available avoid back backend backup balance banking basic
behavior below beta between big bin binary bios bit block blog board book boot both bounds box browse browser brute bsd build builder
business bypassed bytes cache caf calendar camera capability card cart case cat category center certificate cgi chain change channel
characters chat chrome cisco class classic classified clear cleartext click client close cloud cluster cms codester comm comment
commerce commit common communications community compiler complete compute condition conduct config conjunction connect connection
consequently console consumption contact container content contract contributor controlled controller cookie cookies copy core corrupt
count cpp cpu create creation credentials critical crm csrf current custom customer cwe daemon database date debug declared decode
default deletion demonstrated dependent depending deployments dereference descriptor deserialization design desktop details determine
dev difficult dir direct directly disabled disclosed disclosure disk display displayed disputed dissector dll dns doc document domain
done dos dot double download driver drop drupal dump during early easier easy edge edit edition editor element elementor elevated
elevation email embed embedded emc empty encoded encrypted encryption end endpoint engine ensure enter enterprise entity entry
environment escalate escalation escaping esr ethereum even event exception exchange exe executable existence exit expected explorer
export exposed exposure express expression extension external extract fails failure fault feature field filename filesystem filter
financial find firefox firewall firmware first flag flash flaw folder font force forgery form format formerly forum forward foxit frame
framework frequently ftp full functionality fusion gallery gateway general generated generation get git global gnu gold google granted
graphics group guest handler hang happen hard hardware hash hat header heap help high hijack home horse host however huawei hub human
identified identifier identity ids image img implementation import improperly improved inc inclusion incomplete incorrect infinite info
infrastructure init initialize initiated inline insecure insert installations installer instance instead insufficient integer intel
intended interaction interface internal internet invalid invoke involving ioctl ios item javascript job joomla jsp juniper key kit known
lab lack language large last later launched layer ldap leak length level leveraging lib library like limit line link list lite load
location lock log logged logic login logon long loop low mac machine magic magick mail main malformed man manage manipulate manipulation
map master match max mechanism media member menu metacharacters method micro middle middleware mishandles missing mobile mode model
modification modified modify modifying monitor monkey mount move mozilla msg msm multi must needed net neutralization new next node non
null number object occur off office one online operating operations option order org origin output outside over overwrite own owner pack
package packet panel panic parser parsing partial party pass passed past pathname payload pdf people per perform permissions person
phone photo physical physically pid place plaintext platform player plus point pointer policy port portal post potential potentially
power present prevent previous print private pro probably problem problematic processing profile program project proper property
protected protection protocol provenance provided provider proximate proxy public put qemu qualcomm query queue quick quotes race range
rated reader real reboot received recommended record recovery red redirect reference reflected register registration regular release
reload rely remotely remove rendering repeatable replace repository reset resolved resource respond response rest restart restrict
restrictions retrieve return reveals rights rip role root route router rpc rules run running runtime safari safe same sandboxed
sanitization sap save scan screen sdk sea search section secure segmentation select send sent sequences series servlet session set
setting settings setup share shell shop shortcode show side signature signed significantly similar simple since single size smart socket
soft software solaris solely solution source space special specially specific specified sphere spoof src ssh ssl standard start state
static status still storage stream string strings structure subcomponent subject subset subsystem suite sun supplied supply switch
symlink sys syscall table tag tainted take takeover target task tcp team technology template temporary tenda test text third thread
thunderbird thus time title tls tmp token tools trace track traffic tree trick trojan trusted tunes two type udp under unified
uninitialized unique unix unrestricted untrusted upgrade upload uri usb username util utility validate variable various vdb vendor
verification verify victim video view viewer virtual virtualization virus visit vista vpn warning watch way weak website well whenever
whether widget wiki wireless wireshark woo work workarounds world write xml xxe zdi zero zip zone`
