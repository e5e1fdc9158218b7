package dataset

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// readObjects takes each JSON value as a row. The keys of all rows together are the columns.
func readObjects(rows []node, options Options) (*sheet, *Problem) {
	fields, seen := make([][]node, len(rows)), map[string]int{}
	var names []string
	for i, row := range rows {
		if row.is('{') {
			fields[i] = row.children()
		}
		for _, field := range fields[i] {
			if _, ok := seen[field.key]; !ok {
				seen[field.key], names = addName(names, seen, field.key)
			}
		}
	}
	at, err := options.columns(names)
	if err != nil && len(names) > 0 {
		return nil, problemAt(rows[0].line, "%v", err)
	}
	s := &sheet{records: make([]record, len(rows))}
	for i, row := range rows {
		r := &s.records[i]
		switch r.line = row.line; {
		case row.err != nil:
			r.defect = row.err
		case !row.is('{'):
			r.defect = fmt.Errorf(`%s is not an object; write {"question": "...", "answer": "..."}`, quote(string(row.raw)))
		default:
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

func (r *record) fill(fields []node, columnOf map[string]int, at columns) error {
	filled := map[int]bool{}
	for _, field := range fields {
		var err error
		column := columnOf[field.key]
		switch column {
		case at.question:
			r.question, err = scalar(field, "the question")
		case at.answer:
			r.answers, err = jsonAnswers(field)
		case at.id:
			r.id, err = scalar(field, "the id")
		default:
			continue
		}
		if filled[column] {
			err = cmp.Or(err, fmt.Errorf("the key %s is there twice; keep one", quote(field.key)))
		}
		if filled[column] = true; err != nil {
			return err
		}
	}
	return nil
}

// scalar is a string's text, or a number or boolean as it was written. Null is empty.
func scalar(n node, what string) (string, error) {
	switch {
	case n.is('['):
		return "", errors.New(what + " is a list; write it as a string")
	case n.is('{'):
		return "", errors.New(what + " is an object; write it as a string")
	case n.is('n'):
		return "", nil
	}
	return jsonx.Text(n.raw), nil
}

func jsonAnswers(n node) ([]answer, error) {
	values, what := []node{n}, "the answer"
	if n.is('[') {
		values, what = n.children(), "one of the answers"
	}
	answers := make([]answer, len(values))
	for i, value := range values {
		text, err := scalar(value, what)
		if err != nil {
			return nil, err
		}
		answers[i] = answer{text: text, typed: !value.is('"')}
	}
	return answers, nil
}
