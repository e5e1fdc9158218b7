package match

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// calls reads `refund{"id": 7}; mail`.
func calls(written string) (all []Call) {
	for one := range strings.FieldsFuncSeq(written, func(r rune) bool { return r == ';' }) {
		tool, _, _ := strings.Cut(one, "{")
		all = append(all, Call{Tool: strings.TrimSpace(tool), Arguments: json.RawMessage(one[len(tool):])})
	}
	return all
}

func TestCompare(t *testing.T) {
	long := strings.Repeat("x", 500)
	for name, c := range map[string]struct {
		rule         Rule
		wanted, made string
		account      []string
	}{
		"nothing":            {Exact, ``, ``, nil},
		"any order":          {Exact, `a{"n":1}; b{"n":1,"m":2}`, `b{"m":2,"n":1}; a{"n":1}`, nil},
		"numbers by value":   {Exact, `a{"n":[100, 0.5, 0]}`, `a{"n":[1e2, 0.50, -0.0]}`, nil},
		"beyond a float":     {Exact, `a{"n":9007199254740993}`, `a{"n":9007199254740992}`, []string{"changed: a(n=9007199254740992): n is 9007199254740992, not 9007199254740993"}},
		"text is no number":  {Named, `a{"n":7}`, `a{"n":"7"}`, []string{`changed: a(n="7"): n is "7", not 7`}},
		"a repeat is extra":  {Exact, `a{"n":1}`, `a{"n":1}; a{"n":1}`, []string{"extra: a(n=1)"}},
		"a repeat is wanted": {Exact, `a{"n":1}; a{"n":1}`, `a{"n":1}`, []string{"missing: a(n=1)"}},
		"another tool":       {Exact, `a{"n":1}`, `b{"n":1}`, []string{"missing: a(n=1)", "extra: b(n=1)"}},
		"one more argument":  {Exact, `a{"n":1}`, `a{"n":1,"m":null}`, []string{"changed: a(m=null, n=1): m is null, not absent"}},
		"the nearest miss": {Exact, `a{"id":7,"c":1}; a{"id":8,"c":2}`, `a{"id":8,"c":3}`,
			[]string{"missing: a(c=1, id=7)", "changed: a(c=3, id=8): c is 3, not 2"}},
		"only what is named":     {Named, `a; a{"o":{"k":[{"x":1}]},"gone":null}`, `a{"o":{"k":[{"x":1,"y":2}],"l":3}}; a{"z":1}`, nil},
		"a list is whole":        {Named, `a{"l":[1]}`, `a{"l":[1,2]}`, []string{"changed: a(l=[1,2]): l is [1,2], not [1]"}},
		"no terminal obeys them": {Exact, ``, "a{\"\\u001b[2J\":\"\u202e\"}", []string{`extra: a(\u001b[2J="\u202e")`}},
	} {
		assert.Equal(t, c.account, Account(Compare(calls(c.wanted), calls(c.made), c.rule), 10), name)
	}
	late := Compare(calls(`a{"t":"`+long+`was"}`), calls(`a{"t":"`+long+`is"}`), Exact)
	assert.Regexp(t, `t is …x+is", not …x+was"$`, late[0].String())
	assert.Equal(t, []string{"missing: a()", "and 2 more"}, Account(Compare(calls("a;b;c"), nil, Exact), 1))
}

// most is the size of the largest pairing, by trying them all.
func most(wanted, made []parsed) int {
	if len(wanted) == 0 {
		return 0
	}
	best := most(wanted[1:], made)
	for i, m := range made {
		if len(Named(wanted[0].arguments, m.arguments)) == 0 {
			best = max(best, 1+most(wanted[1:], slices.Delete(slices.Clone(made), i, i+1)))
		}
	}
	return best
}

func TestThePairingIsTheLargest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func(share float64) (all []Call) {
		for range random.IntN(7) {
			var fields []string
			for _, name := range []string{"x", "y", "z"} {
				if random.Float64() < share {
					fields = append(fields, fmt.Sprintf("%q:%d", name, random.IntN(2)))
				}
			}
			all = append(all, calls("a{"+strings.Join(fields, ",")+"}")...)
		}
		return all
	}
	for range 1000 {
		wanted, made := some(0.4), some(1)
		left := slices.DeleteFunc(Compare(wanted, made, Named), func(d Difference) bool { return d.Wanted == nil })
		require.Len(t, left, len(wanted)-most(parse(wanted), parse(made)), "%v against %v", wanted, made)
	}
}

func TestManyCallsAlikeAreNotTriedInEveryOrder(t *testing.T) {
	same := slices.Repeat(calls(`a{"n":1}`), 500)
	differences := Compare(same, append(slices.Clone(same[1:]), calls(`a{"n":2}`)...), Exact)
	assert.Equal(t, []string{"changed: a(n=2): n is 2, not 1"}, Account(differences, 10))
}
