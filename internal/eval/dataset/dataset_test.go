package dataset

import (
	"encoding/csv"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/plait-run/plait"
)

// TestMain fixes the properties' seed, unless the command line gives one.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func encoded(t *testing.T, to encoding.Encoding, source string) string {
	t.Helper()
	out, err := to.NewEncoder().String(source)
	require.NoError(t, err)
	return out
}

// pairs reads a good file, as "question=answer|answer" for each row.
func pairs(t require.TestingT, name, source string, options Options) []string {
	set, err := Parse(name, []byte(source), options)
	require.NoError(t, err, name)
	require.Empty(t, set.Bad, name)
	var out []string
	for _, row := range set.Rows {
		out = append(out, row.Question+"="+strings.Join(row.Expected, "|"))
	}
	return out
}

func TestTheSameRowsInEveryForm(t *testing.T) {
	const (
		table  = "question,answer\n\"Café, or tea?\",café\nHow many?,42\n"
		first  = `{"question": "Café, or tea?", "answer": "café"}`
		second = `{"question": "How many?", "answer": 42}`
		array  = "[" + first + ",\n" + second + "]"
	)
	for name, source := range map[string]string{
		"plain.csv":       table,
		"bom.csv":         "\ufeff" + table,
		"crlf.csv":        strings.ReplaceAll(table, "\n", "\r\n"),
		"cr.csv":          strings.ReplaceAll(table, "\n", "\r"),
		"dos.csv":         table + "\x1a",
		"utf16.csv":       encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), table),
		"semicolons.csv":  "question;answer\nCafé, or tea?;café\nHow many?;42",
		"sep.csv":         "sep=~\nquestion~answer\nCafé, or tea?~café\nHow many?~42",
		"tabs.txt":        "\tPrompt\tTarget\n0\tCafé, or tea?\tcafé\n1\tHow many?\t42\n",
		"title.csv":       "\"Questions, May\nExported today,\n,\n" + table,
		"blanks.csv":      "\nquestion,answer,,\n,,\n\"Café, or tea?\",café,,\n  \nHow many?,42\n\n",
		"spacing.csv":     " Expected_Output , QUERY \n café , \"Café, or tea?\" \n=\"42\",How many?\u00a0\n",
		"joined.csv":      "question,answer\n\"Café, or tea?\",café\n\ufeffquestion,answer\nHow many?,42\n",
		"short.csv":       "question,answer,notes\n\"Café, or tea?\",café\nHow many?,42,easy\n",
		"fenced.csv":      "```csv\n" + table + "```\n",
		"fenced.json":     "```json\n" + array + "\n```",
		"array.json":      array,
		"array.jsonl":     array,
		"no-extension":    array,
		"utf16.json":      encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), array),
		"wrapped.json":    `{"authors": [{"name": "x"}], "questions": ` + array + `}`,
		"nested.json":     `{"data": {"items": ` + array + `}}`,
		"lines.jsonl":     first + "\r\n\r\n" + second,
		"lines.json":      first + "\n" + second + "\n",
		"indented.jsonl":  strings.ReplaceAll(first+second, `": `, "\":\n  "),
		"key-case.ndjson": first + "\n" + `{"Question ": "How many?", "ANSWER": [42]}`,
	} {
		assert.Equal(t, []string{"Café, or tea?=café", "How many?=42"}, pairs(t, name, source, Options{}), name)
	}
}

func TestValues(t *testing.T) {
	for _, c := range []struct {
		name, source string
		options      Options
		want         []string
	}{
		{"one.jsonl", `{"input": "q", "target": ["a", 1.50, true, null]}`, Options{}, []string{"q=a|1.50|true"}},
		{"worked.jsonl", `{"question": "q", "answer": "3*400=<<3*400=1200>>1200\n#### 1,200"}`, Options{}, []string{"q=1,200"}},
		{"long.json", `[{"question": "q", "answer": 12345678901234567890}]`, Options{}, []string{"q=12345678901234567890"}},
		{"lists.csv", "question;answer\nq;[\"a\", \"b\"]\nr;['it\\'s', \"c\"]\ns;[1, 2]", Options{}, []string{"q=a|b", "r=it's|c", "s=[1, 2]"}},
		{"quotes.csv", "question,answer\nA 5\" disk?,\"say \"\"no\"\"\nnow\"", Options{}, []string{"A 5\" disk?=say \"no\"\nnow"}},
		{"quotes.tsv", "question\tanswer\n\"Rosebud\" is?\tsled", Options{}, []string{`"Rosebud" is?=sled`}},
		{"named.csv", "Frage;Lösung;answer\nq;a;b", Options{Question: "frage", Answer: "LÖSUNG"}, []string{"q=a"}},
		{"swapped.csv", "question,answer,input\nq,a,b", Options{Answer: "input"}, []string{"q=b"}},
		{"point.csv", "question,answer\nq,1.125\nr,\"1,125\"", Options{}, []string{"q=1.125", "r=1,125"}},
		{"shown-point.csv", "question;answer\nq;1.125\nr;2.5", Options{}, []string{"q=1.125", "r=2.5"}},
		{"shown-comma.csv", "question;answer\nq;1,125 km\nr;2,5\ns;3.307", Options{}, []string{"q=1.125 km", "r=2,5", "s=3307"}},
		{"told-comma.json", `[{"question": "q", "answer": ["1,125", 1.125]}]`, Options{Decimal: Comma}, []string{"q=1.125|1.125"}},
		{"told-point.csv", "question;answer\nq;1,125", Options{Decimal: Point}, []string{"q=1,125"}},
	} {
		assert.Equal(t, c.want, pairs(t, c.name, c.source, c.options), c.name)
	}
}

func TestBadRowsAreNamedAndTheRestKept(t *testing.T) {
	for _, c := range []struct {
		name, source string
		bad          []string
	}{
		{"d.csv", "id,question,answer\na,\"two\nlines\",x\nb,q\nc,,x\nd,q, or r,x\na,q,x\ne,q,#REF!\nf,\"open,x\nz,\"last\",x\n", []string{
			`d.csv:4: row 2: "q" has no expected answer`, "d.csv:5: row 3: there is no question", "d.csv:6: row 4: there are 4 cells under a header of 3",
			`d.csv:7: row 5: the id "a" is also on line 2`, "d.csv:8: row 6: #REF! is a spreadsheet's error", `d.csv:9: row 7: a cell opens with "`,
		}},
		{"d.json", `[
			{"id": "a", "question": "q", "answer": "x"},
			"text",
			{"question": ["q"], "answer": "x"},
			{"question": "q",
			 "answer": {"text": "x"}},
			{"question": "q", "answer": []},
			{"question": "q", "answer": "x", "Answer": "y"},
			{"question": "` + strings.Repeat("q", plait.MaxTextBytes+1) + `", "answer": "x"},
			{"id": "z", "question": "q", "answer": 0}]`, []string{
			`d.json:3: row 2: ""text"" is not an object`, "d.json:4: row 3: the question is a list", "d.json:5: row 4: the answer is an object",
			`d.json:7: row 5: "q" has no expected answer`, `d.json:8: row 6: the key "Answer" is there twice`, "d.json:9: row 7: the question is over 1 MiB",
		}},
		{"d.jsonl", `{"id": "a", "question": "q", "answer": "x"}
			{'question': 'q'}

			{"question": "cut
			{"id": "z", "question": "q", "answer": "x"}`, []string{"d.jsonl:2: row 2: this is not JSON", "d.jsonl:4: row 3: the JSON is cut short"}},
	} {
		set, err := Parse(c.name, []byte(c.source), Options{})
		require.NoError(t, err)
		require.Len(t, set.Bad, len(c.bad), c.name)
		for i, want := range c.bad {
			assert.ErrorContains(t, set.Bad[i], want)
		}
		require.Len(t, set.Rows, 2, c.name)
		assert.Equal(t, "z", set.Rows[1].ID)
		assert.Equal(t, len(c.bad)+2, set.Rows[1].Number)
	}
}

func TestRefusals(t *testing.T) {
	const row = `[{"question": "q", "answer": "a"}]`
	for _, c := range []struct{ name, source, want string }{
		{"d.csv", " \n", "d.csv: the file has no questions"},
		{"d.csv", "question,answer\n", "d.csv: the file has no questions"},
		{"d.json", "[]", "d.json: the file has no questions"},
		{"d.csv", "Title\nq;a\n1;2\n", `d.csv:2: no column is named "question" (found: q, a)`},
		{"d.csv", "question,reply\n1,2\n", "name another with --answer-column"},
		{"d.csv", "question,expected,output\n", `d.csv:1: both "expected" and "output" could be the answer; choose one with --answer-column`},
		{"d.csv", "question,answer,Answer\n", `two columns are named "answer"`},
		{"d.csv", "question;answer\nq;1,125\n", `d.csv:2: the answer "1,125" could have a decimal mark or a thousands separator`},
		{"d.tsv", "question\tanswer\nq\t2,5\nr\t1,125\n", "d.tsv:3: the answer"},
		{"d.json", `[{"instruction": "q", "input": "r", "output": "a"}]`, "could be the question"},
		{"d.json", `{"train": ` + row + `, "test": ` + row + `}`, `both "train" and "test" hold questions`},
		{"d.json", `{"What?": "That."}`, "there is no array of questions"},
		{"d.json", "[\n{\"question\": \"q\"},\n]", "d.json:3: this is not JSON"},
		{"d.json", "[\n{\"question\": \"q\"", "d.json:2: the JSON is cut short"},
		{"d.json", strings.Repeat(`{"a":`, 100) + "1" + strings.Repeat("}", 100), "nest more than 64 deep"},
		{"d.csv", "question,answer\n" + strings.Repeat("q\n", maxRows+1), "over the limit of 1,000,000 rows"},
		{"d.jsonl", strings.Repeat("{}\n", maxRows+1), "over the limit of 1,000,000 rows"},
		{"d.xlsx", "PK\x03\x04\x14\x00", "save the sheet as CSV"},
		{"d.csv", "question,answer\nq,a\x00b\n", "d.csv:2: this line holds a NUL byte"},
		{"d.csv", "question,answer\ncafé,a\ncaf\xe9,a\n", "d.csv:3: this line is not UTF-8"},
		{"d.csv", encoded(t, charmap.Windows1252, "question,answer\nCafé?,yes\n"), `such as Windows-1252; save the file as UTF-8, which a spreadsheet may call "CSV UTF-8"`},
	} {
		_, err := Parse(c.name, []byte(c.source), Options{})
		assert.ErrorContains(t, err, c.want)
	}
	_, err := Parse("d.json", []byte(row), Options{ID: "key"})
	assert.ErrorContains(t, err, `--id-column names "key", which is not among the columns: question, answer`)
}

func TestReadTellsWhatItAssumed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "d.csv")
	_, err := Read(path, Options{})
	require.ErrorIs(t, err, os.ErrNotExist)
	require.NoError(t, os.WriteFile(path, []byte("Café\nquestion;answer\nq;So #### 1,125\nr;2,5\n"), 0o600))
	set, err := Read(path, Options{})
	require.NoError(t, err)
	assert.Equal(t, []string{
		"the header is on line 2, and the text above it was taken as a title",
		"only what follows #### is expected, in 1 of the answers",
		"numbers were read with a decimal comma",
	}, set.Notes)
	assert.Equal(t, Row{Number: 2, Line: 4, ID: "2", Question: "r", Expected: []string{"2,5"}}, set.Rows[1])
	assert.Equal(t, []string{"1.125"}, set.Rows[0].Expected)

	require.NoError(t, os.Truncate(path, maxFileBytes+1))
	_, err = Read(path, Options{})
	assert.ErrorContains(t, err, "over the limit of 256 MiB")
}

func TestReadsWhatEncodingCSVWrites(t *testing.T) {
	cell := rapid.StringMatching(`[xé",;|][xé",;| \t\n]{0,6}[xé",;|]`)
	rapid.Check(t, func(t *rapid.T) {
		var file strings.Builder
		writer := csv.NewWriter(&file)
		writer.Comma, writer.UseCRLF = rapid.SampledFrom([]rune(delimiters)).Draw(t, "delimiter"), rapid.Bool().Draw(t, "crlf")
		rows := rapid.SliceOfN(rapid.SliceOfN(cell, 2, 2), 1, 5).Draw(t, "rows")
		require.NoError(t, writer.WriteAll(append([][]string{{"question", "answer"}}, rows...)))
		var want []string
		for _, row := range rows {
			want = append(want, row[0]+"="+row[1])
		}
		assert.Equal(t, want, pairs(t, "d.csv", file.String(), Options{}))
	})
}

func FuzzParse(f *testing.F) {
	f.Add("d.csv", []byte("sep=;\nquestion;answer\n\"q\";1,5\n"))
	f.Add("d.json", []byte(`{"data": [{"question": "q", "answer": ["a", 1]}]}`))
	f.Add("d.jsonl", []byte("{\"question\": \"q\", \"answer\": 1}\n{"))
	f.Fuzz(func(t *testing.T, name string, data []byte) {
		if set, err := Parse(name, data, Options{}); err == nil {
			assert.Positive(t, len(set.Rows)+len(set.Bad))
		}
	})
}
