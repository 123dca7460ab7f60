package analysis

import (
	"fmt"
	"strings"
	"testing"
)

// TestWhatABuildMakesIsUnclear gives each way to make a name some that it makes, and like ones that it doesn't.
func TestWhatABuildMakesIsUnclear(t *testing.T) {
	for name, c := range map[string]struct {
		files          map[string]string
		made, invented string
	}{
		"Lombok": {
			map[string]string{
				"A.java": "import lombok.Data;\npublic class Account {\n  @Size(max = 9) private String homeTown = \"\";\n  private void audit() {}\n}\n",
				"B.java": "class B {\n  private int secretKey;\n}\n",
			},
			"getHomeTown() setHomeTown() AccountBuilder()", "getSecretKey() getAudit() getString() checkHomeTown()",
		},
		"Kotlin": {map[string]string{"A.kt": "class A {\n  var homeTown: String = \"\"\n}\n"}, "getHomeTown()", "getTown()"},
		"protobuf": {
			map[string]string{"api/user.proto": "message User {\n  string home_town = 1;\n}\n// string old_town = 2;\nservice Users {\n  rpc Rename(User) returns (User);\n}\n"},
			"GetHomeTown() mutable_home_town() RegisterUsersServer() user.pb.go user_pb2_grpc.py", "GetOldTown() VerifyHomeTown() order.pb.go user.go",
		},
		"Rails": {
			map[string]string{"a.rb": "class A\n  attr_accessor :nick, :home_town\n  has_many :orders\n  log :secret\nend\n"},
			"home_town_changed() order_ids() find_by_nick()", "secret_changed() verify_nick()",
		},
		"Ruby's define_method": {
			map[string]string{"a.rb": "%w[small large].each do |size|\n  define_method(\"crop_#{size}\") { }\nend\n"},
			"crop_small()", "crop_medium()",
		},
		"C macros": {
			map[string]string{
				"table.h": "#define TABLE(name) TABLE_BODY(name)\n#define TABLE_BODY(name) \\\n  void tb_ ## name##_grow(void);\n#define API(n) lib_##n\n",
				"a.c":     "TABLE(users)\nOTHER(orders)\nAPI(open)\n",
			},
			"tb_users_grow() lib_open()", "tb_orders_grow() tb_users_shrink() lib_check_bounds()",
		},
		"Rust": {
			map[string]string{"a.rs": "#[derive(Builder)]\npub struct Peer {}\npaste! { fn [<read_ $t>]() {} }\nreaders!(u16);\n"},
			"read_u16() PeerBuilder()", "read_u128() LinkBuilder()",
		},
		"a build's files": {map[string]string{"Makefile": "tables.c: gen\n", "parse.y": ""}, "tables.c parse.tab.c", "table.c"},
		"a dependency": {
			map[string]string{"package.json": `{"keywords": ["store"], "dependencies": {"deep-merge": "^1.0.0", "cache": "1"}}`, "cache.js": ""},
			"deepMerge.mergeAll()", "store.mergeSome() cache.dropAll()",
		},
		"a library, in that library": {map[string]string{"ssl/record.c": "", "json.js": ""}, "EVP_Digest()", "SSL_read_all() JSON.parseAll()"},
	} {
		dir := writeTree(t, c.files)
		for status, names := range map[Status]string{Unclear: c.made, Missing: c.invented} {
			got := analyze(t, dir, "Flaw\n\nIt is in "+strings.ReplaceAll(names, " ", ".\nIt is in ")+".").Mentions
			for _, m := range got {
				if m.Status != status {
					t.Errorf("%s: want %s, got %+v", name, status, m)
				}
			}
			if len(got) != len(strings.Fields(names)) {
				t.Errorf("%s: %s gave %+v", name, names, got)
			}
		}
	}
}

func TestAFrameOfAMacrosFunctionIsUnclear(t *testing.T) {
	dir := writeTree(t, map[string]string{"a.c": "#define TABLE(n) void grow_##n() {}\nTABLE(users)\n"})
	got := analyze(t, dir, "Crash\n#0 0x4f in grow_users /b/a.c:2\n#1 0x5f in grow_orders /b/a.c:2").Mentions
	if want := "missing /b/a.c:2 in grow_orders unclear a.c:1\n"; len(got) != 2 || fmt.Sprintln(got[0].Status, got[0].Text, got[1].Status, got[1].Where) != want {
		t.Errorf("%+v", got)
	}
}

// FuzzMakers checks that no source makes a name that shares nothing with it.
func FuzzMakers(f *testing.F) {
	f.Add("lombok\n@A(b) private int c;\n#define D(e) f##e\nD(g)\n[<h $i>] def j#{k}\nhas_many :l\npub(crate) m: N")
	f.Fuzz(func(t *testing.T, content string) {
		files := map[string]string{}
		for ext := range strings.FieldsSeq(".java .kt .h .rs .py .proto .rb .mk") {
			files["a"+ext] = content
		}
		got := analyze(t, writeTree(t, files), "It is in get_zqxj() and zqxj.c").Mentions
		if !strings.Contains(squash(content), "zqxj") && (len(got) != 2 || got[0].Status != Missing || got[1].Status != Missing) {
			t.Errorf("%+v", got)
		}
	})
}
