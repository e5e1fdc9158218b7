package score

import (
	"flag"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// TestMain fixes the properties' seed, unless the command line gives one.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

// fit is the strictest match under which an answer is correct.
type fit int

const (
	never fit = iota
	within
	exactly
)

type example struct {
	answer, expected string
	fit              fit
}

func TestWorkedAnswers(t *testing.T) {
	check(t, []example{
		{"3*4=<<3*4=12>>12 legs.\n#### 12", "12", exactly},
		{"12 legs, and one more.\r\n  ####13\n", "12", never},
		{"That is 1200 in all. #### 1,200", "1200", exactly},
		{"#### 3\nNo, wait.\n####\n-4", "-4", exactly},
		{"Not A.\n#### B", "b", exactly},
		{"#### Capital\nParis", "Paris", within},
		{"Paris\n##### Paris", "Paris", within},
		{"Visa #### #### #### 1234", "Visa", within},
		{"Visa ####-1234", "Visa", within},
	})
}

func check(t *testing.T, examples []example) {
	t.Helper()
	loose := Default
	loose.Match = Contains
	for _, e := range examples {
		assert.Equal(t, e.fit == exactly, Default.Correct(e.answer, []string{e.expected}), "exact: %q for %q", e.answer, e.expected)
		assert.Equal(t, e.fit != never, loose.Correct(e.answer, []string{e.expected}), "contains: %q for %q", e.answer, e.expected)
	}
}

func TestText(t *testing.T) {
	check(t, []example{
		{"  the  MARIANA\ntrench. ", "Mariana Trench", exactly},
		{"**Paris**", "paris", exactly},
		{"`main.go`", "main.go", exactly},
		{"Sa\u0303o Paulo", "São Paulo", exactly},
		{"ＴＯＫＹＯ", "Tokyo", exactly},
		{"STRASSE", "Straße", exactly},
		{"O’Brien", "O'Brien", exactly},
		{"U.S.A.", "USA", exactly},
		{"e-mail", "email", exactly},
		{"H₂O", "H2O", exactly},
		{"The “Beatles”", "Beatles", exactly},
		{"Once Upon A Time", "once upon a time", exactly},
		{"A.", "a", exactly},
		{"?", "?", exactly},
		{"1, 2, 3", "1,2,3", exactly},
		{"It is the Mariana Trench, by far.", "Mariana Trench", within},
		{"The answer is A.", "A", within},
		{"Vitamin A is best", "vitamin A", within},
		{"It is in the U.S.A. today", "USA", within},
		{"Japan's is larger", "Japan", within},
		{"答案是东京。", "东京", within},
		{"That is a guess: B", "A", never},
		{"vitamin", "vitamin A", never},
		{"Parisian", "Paris", never},
		{"nothing", "no", never},
		{"Trench, Mariana", "Mariana Trench", never},
		{"ano", "año", never},
		{"C#", "C++", never},
		{"C++", "C", never},
		{"x < y", "x > y", never},
		{"!", "?", never},
		{"", "the", never},
		{"Apollo 12", "Apollo 11", never},
		{"9110", "RFC 9110", never},
		{"12", "12 Angry Men", never},
		{"v1.23", "v12.3", never},
	})
}

func TestNumbers(t *testing.T) {
	check(t, []example{
		{"5931.8", "5931.80", exactly},
		{"7.6123", "7.61", exactly},
		{"0.30000000000000004", ".3", exactly},
		{"104,736,200", "104736200", exactly},
		{"1\u202f234\u202f567,5", "1234567.5", exactly},
		{"12,34,567", "1'234'567", exactly},
		{"1234.56", "1.234,56", exactly},
		{"3.14", "3,14", exactly},
		{"1500", "1.5E+03", exactly},
		{"−5 °C", "-5", exactly},
		{"-$5.00", "-5", exactly},
		{"$1,200.", "1200 $", exactly},
		{"USD 42", "42", exactly},
		{"About **3,307** square km.", "3307", exactly},
		{"42km/h", "42 km/h", exactly},
		{"12 m²", "12", exactly},
		{"1 mile", "1 miles", exactly},
		{"5", "5 km", exactly},
		{"42.31 million people", "42310000", exactly},
		{"5k", "5000", exactly},
		{"25 percent", "25%", exactly},
		{"25%", "0.25", exactly},
		{"25%", "25", exactly},
		{"0.25", "25 %", exactly},
		{"0.0", "0", exactly},
		{"2024-01-15", "2024-01-15", exactly},
		{"½", "1/2", exactly},
		{"From 3 and 4, the ratio is 1.39.", "1.39", within},
		{"It is 5 km away", "5 km", within},
		{"less than 42", "42", within},
		{"42 or so", "42", within},
		{"7.63", "7.61", never},
		{"1970", "1969", never},
		{"12345678901234567891", "12345678901234567890", never},
		{"0.0001", "0", never},
		{"-5", "5", never},
		{"314", "3.14", never},
		{"1,125", "1.125", never},
		{"5 miles", "5 km", never},
		{"€5", "$5", never},
		{"5 million", "5", never},
		{"25%", "25 km", never},
		{"0.25%", "25%", never},
		{"10²", "102", never},
		{"12 m²", "2", never},
		{"1½", "11/2", never},
		{"1234", "01234", never},
		{"It was 2024-01-15", "15", never},
		{"The B52 flew", "52", never},
		{"142", "42", never},
		{"1e999999999", "1", never},
		{strings.Repeat("9", 1000), "9", never},
	})
}

func TestDates(t *testing.T) {
	check(t, []example{
		{"January 15th, 2024.", "2024-01-15", exactly},
		{"2024-01-15", "15/01/2024", exactly},
		{"the 15th of May 2024", "5/15/2024", exactly},
		{"2024/01/15", "15-Jan-2024", exactly},
		{"01/02/2024", "01/02/2024", exactly},
		{"It opened on 15 jan. 2024 at noon", "15.01.2024", within},
		{"2024-01-02", "01/02/2024", never},
		{"2024-02-01", "01/02/2024", never},
		{"16 January 2024", "2024-01-15", never},
	})
}

func TestAnyOfAList(t *testing.T) {
	assert.True(t, Default.Correct("nyc", []string{"New York", "NYC"}))
	assert.False(t, Default.Correct("Boston", []string{"New York", "NYC"}))
}

func TestTolerance(t *testing.T) {
	tenth := Rule{Match: Exact, Tolerance: 0.1}
	for answer, correct := range map[string]bool{"-110": true, "-90": true, "-110.001": false, "-89": false, "100": false} {
		assert.Equal(t, correct, tenth.Correct(answer, []string{"-100"}), answer)
	}
	assert.False(t, Rule{Match: Exact}.Correct("1.0000001", []string{"1"}))
}

func TestRuleIsStated(t *testing.T) {
	assert.Equal(t, "exact match, ignoring case, punctuation and articles; numbers within 0.1%, whole numbers equal", Default.String())
	assert.Equal(t, "contains the expected words, ignoring case, punctuation and articles; numbers within 7%", Rule{Match: Contains, Tolerance: 0.07}.String())
	assert.Contains(t, Rule{}.String(), "numbers equal")
}

func TestParseFraction(t *testing.T) {
	for flag, want := range map[string]float64{"0.9": 0.9, "90%": 0.9, " 57 % ": 0.57, "0.1%": 0.001, "1": 1, "0": 0, "1e-6": 1e-6} {
		got, err := ParseFraction(flag)
		require.NoError(t, err, flag)
		assert.Equal(t, want, got, flag)
	}
	for _, flag := range []string{"90", "-0.1", "101%", "NaN", "", "%", "most"} {
		_, err := ParseFraction(flag)
		assert.ErrorContains(t, err, "such as 0.9 or 90%", flag)
	}
}

func TestAnAnswerMatchesItself(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"1", "0", "234", ",", ".", " ", "-", "%", "$", "km", "a", "the", "e", "²", "é", "东", "*", "'", "k", "°"})
	rapid.Check(t, func(t *rapid.T) {
		answer := strings.Join(rapid.SliceOf(pieces).Draw(t, "answer"), "")
		other := strings.Join(rapid.SliceOf(pieces).Draw(t, "other"), "")
		assert.True(t, Default.Correct(answer, []string{answer}))
		if Default.Correct(answer, []string{other}) {
			assert.True(t, Rule{Match: Contains, Tolerance: 0.001}.Correct(answer, []string{other}))
		}
	})
}
