package dataset

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// readObjects takes each JSON value as a row. The keys of all rows together are the columns.
func readObjects(rows []jsonx.Node, options Options) (*sheet, *Problem) {
	if len(rows) > maxRows {
		return nil, tooManyRows()
	}
	fields, seen := make([][]jsonx.Node, len(rows)), map[string]int{}
	s := &sheet{records: make([]record, len(rows))}
	var names []string
	for i, row := range rows {
		r := &s.records[i]
		r.line = row.Line
		if err := json.Unmarshal(row.Raw, new(json.RawMessage)); err != nil {
			r.defect = notJSON(err)
		} else if !row.Is('{') {
			r.defect = fmt.Errorf(`%s is not an object; write {"question": "...", "answer": "..."}`, quote(string(row.Raw)))
		} else {
			fields[i] = row.Children()
		}
		for _, field := range fields[i] {
			if _, ok := seen[field.Key]; !ok {
				seen[field.Key], names = addName(names, seen, field.Key)
			}
		}
	}
	at, err := options.columns(names)
	if err != nil && len(names) > 0 {
		return nil, problemAt(rows[0].Line, "%v", err)
	}
	s.note(at.note)
	for i := range s.records {
		if r := &s.records[i]; r.defect == nil {
			r.defect = r.fill(fields[i], seen, at)
		}
	}
	return s, nil
}

// addName gives a key its column, which keys that differ only in case or spacing share.
func addName(names []string, seen map[string]int, key string) (int, []string) {
	if column, ok := seen[fold(key)]; ok {
		return column, names
	}
	seen[fold(key)] = len(names)
	return len(names), append(names, key)
}

func (r *record) fill(fields []jsonx.Node, columnOf map[string]int, at columns) error {
	filled := map[int]bool{}
	for _, field := range fields {
		var err error
		column := columnOf[field.Key]
		switch column {
		case at.question:
			r.question, err = scalar(field, "the question")
		case at.answer:
			r.answers, err = jsonAnswers(field)
		case at.writes:
			r.writes, err = readWrites(field.Raw)
		case at.id:
			r.id, err = scalar(field, "the id")
		default:
			continue
		}
		if filled[column] {
			err = cmp.Or(err, fmt.Errorf("the key %s is there twice; keep one", quote(field.Key)))
		}
		if filled[column] = true; err != nil {
			return err
		}
	}
	return nil
}

// scalar is a string's text, or a number or boolean as it was written. Null is empty.
func scalar(n jsonx.Node, what string) (string, error) {
	switch {
	case n.Is('['):
		return "", errors.New(what + " is a list; write it as a string")
	case n.Is('{'):
		return "", errors.New(what + " is an object; write it as a string")
	case n.Is('n'):
		return "", nil
	}
	return jsonx.Text(n.Raw), nil
}

func jsonAnswers(n jsonx.Node) ([]answer, error) {
	values, what := []jsonx.Node{n}, "the answer"
	if n.Is('[') {
		values, what = n.Children(), "one of the answers"
	}
	answers := make([]answer, len(values))
	for i, value := range values {
		text, err := scalar(value, what)
		if err != nil {
			return nil, err
		}
		answers[i] = answer{text: text, typed: !value.Is('"')}
	}
	return answers, nil
}
