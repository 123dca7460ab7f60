package releases

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"triagebox/internal/advisory"
)

// straight is a history with a letter for each commit, oldest first. A commit's id is its place.
func straight(letters string) (list string, truth map[string]byte) {
	truth = map[string]byte{"0": letters[0]}
	list = "0\n"
	for i := 1; i < len(letters); i++ {
		list += fmt.Sprintf("%d %d\n", i, i-1)
		truth[fmt.Sprint(i)] = letters[i]
	}
	return list, truth
}

// findFlaw searches a history in which x has the flaw, . lacks it and ? can't run.
func findFlaw(list string, truth map[string]byte, tip string, budget int, known ...string) (b bounds, runs int) {
	s := search{graph: ParseGraph(list), since: advisory.Affected, known: map[string]advisory.ReleaseStatus{}}
	s.try = func(commit string) bool {
		if s.known[commit] == "" {
			if runs == budget {
				return false
			}
			runs++
			s.known[commit] = map[byte]advisory.ReleaseStatus{'x': advisory.Affected, '.': advisory.NotAffected, '?': advisory.Unknown}[truth[commit]]
		}
		return true
	}
	for _, commit := range append(known, tip) {
		s.try(commit)
	}
	return s.find(s.graph.line(tip, nil)), runs
}

func TestTheSearchOfOneLine(t *testing.T) {
	n := strings.Repeat
	for name, c := range map[string]struct {
		letters string
		known   []string
		budget  int
		want    bounds
	}{
		"a thousand commits":           {n(".", 400) + n("x", 600), nil, 16, bounds{"399", "400", true}},
		"between two releases":         {n(".", 450) + n("x", 550), []string{"400", "500"}, 10, bounds{"449", "450", true}},
		"the newest commit":            {n(".", 999) + "x", nil, 2, bounds{"998", "999", true}},
		"a flaw that came back":        {"..xxxx....xxxxx", []string{"0", "3", "7"}, 10, bounds{"9", "10", true}},
		"broken commits elsewhere":     {"...???..xx???????xxx", nil, 20, bounds{"7", "8", true}},
		"a working island":             {"..????.x????xx", nil, 20, bounds{"6", "7", true}},
		"broken at the change":         {"....???xxxx", nil, 20, bounds{"3", "7", false}},
		"a long broken stretch":        {n(".", 100) + n("?", 800) + n("x", 100), []string{"0"}, 40, bounds{"99", "900", false}},
		"as old as the code that runs": {n("?", 500) + n("x", 500), nil, 30, bounds{"", "500", false}},
		"as old as the history":        {n("x", 1000), nil, 6, bounds{"", "0", false}},
		"a budget that runs out":       {n(".", 400) + n("x", 600), []string{"1"}, 3, bounds{"1", "500", false}},
	} {
		list, truth := straight(c.letters)
		if got, runs := findFlaw(list, truth, fmt.Sprint(len(c.letters)-1), c.budget, c.known...); got != c.want {
			t.Errorf("%s: %+v after %d runs, want %+v", name, got, runs, c.want)
		}
	}
}

func TestTheSearchOfAMerge(t *testing.T) {
	// a ── b ── c ── m ── t
	//       ╰ p ── q ╯
	const list = "t m\nm c q\nq p\np b\nc b\nb a\na\n"
	for letters, want := range map[string]bounds{
		"...xxxx": {"b", "p", true},
		"....xxx": {"p", "q", true},
		".....xx": {"c", "m", true},
		"..x..xx": {"b", "c", true},
		"xx.xxxx": {"c", "m", true}, // fixed in c, and undone by the merge
		"....?xx": {"c", "m", false},
		"...?xxx": {"b", "q", false},
	} {
		truth := map[string]byte{}
		for i, commit := range strings.Split("abcpqmt", "") {
			truth[commit] = letters[i]
		}
		if got, _ := findFlaw(list, truth, "t", 20, "c"); got != want {
			t.Errorf("%s: %+v, want %+v", letters, got, want)
		}
	}
}

func TestAnyAnswerRestsOnRuns(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		size := 2 + random.IntN(40)
		list, truth := "0\n", map[string]byte{"0": '.'}
		for i := 1; i < size; i++ {
			list += fmt.Sprintf("%d %d", i, max(i-1-random.IntN(2), 0))
			if random.IntN(4) == 0 {
				list += fmt.Sprintf(" %d", random.IntN(i))
			}
			list, truth[fmt.Sprint(i)] = list+"\n", "xxx..?"[random.IntN(6)]
		}
		tip := fmt.Sprint(size - 1)
		truth[tip] = 'x'
		b, _ := findFlaw(list, truth, tip, 1+random.IntN(30))
		g := ParseGraph(list)
		if truth[b.first] != 'x' || !g.Contains(tip, b.first) || b.before != "" && (truth[b.before] != '.' || !g.Contains(b.first, b.before)) ||
			b.exact && g.parents[b.first][0] != b.before {
			t.Fatalf("%+v for %q in\n%s", b, truth, list)
		}
	}
}

func TestARangeLeavesOutWhatWasShownFreeOfTheFlaw(t *testing.T) {
	// The flaw came at 1, and the last commit is its fix.
	for letters, want := range map[string]string{".xx?x.": "1", ".x.?xx.": "4", ".x.x.x.": "5"} {
		list, truth := straight(letters)
		known := map[string]advisory.ReleaseStatus{}
		for commit, letter := range truth {
			known[commit] = map[byte]advisory.ReleaseStatus{'x': advisory.Affected, '.': advisory.NotAffected, '?': advisory.Unknown}[letter]
		}
		if got := ParseGraph(list).unbrokenFrom(fmt.Sprint(len(letters)-1), "1", known); got != want {
			t.Errorf("%s starts at %s, want %s", letters, got, want)
		}
	}
}
