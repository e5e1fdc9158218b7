package prompt

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/plait-run/plait"
)

// The budgets of one prompt, in bytes. Four bytes are about a token.
const (
	resultBytes  = 120_000
	sourceBytes  = 600
	messageBytes = 4000
	shownTasks   = 400
	// A loop lists at most shownItems failed elements, and all loops share sharedItems.
	shownItems  = 20
	sharedItems = 100
)

// Story is a run so far, clipped to fit a prompt.
type Story struct {
	// Date is the day on which the run began.
	Date  string
	Input string
	Turns []plait.Turn
	// Standing has the writes of a fork's source that no task shows, and MoreStanding counts the rest.
	Standing     []plait.TurnCall
	MoreStanding int
	Tasks        []Shown
	// Omitted counts the tasks for which there was no room.
	Omitted int
	// Reasons holds why the joiner asked for each replan.
	Reasons []string
	Note    string
	// FirstEdition shows results as the first release did, whose recordings hold its prompts.
	FirstEdition bool
}

// Shown is a task as a prompt shows it.
type Shown struct {
	Source, State, Output, Code, Message string
	Total, Failed                        int
	Failures                             []plait.ItemFailure
	Undone                               bool
	// Kept names the writes that had to be undone and were not.
	Kept string
	People
}

// People is what people changed or said on letting a task's calls go.
type People struct {
	Edits []Edit
	// MoreEdits counts those for which there was no room.
	MoreEdits int
	Said      []string
}

// Edit is a person's arguments, for a task or for the Element of a loop at a Position.
type Edit struct {
	Element   bool
	Position  int
	Arguments string
}

// Remark adds what a person did with an element, numbered from 1, or with item 0 a plain task.
func (p *People) Remark(item int, arguments, reason string) {
	if reason != "" && len(p.Said) < shownItems && !slices.Contains(p.Said, reason) {
		p.Said = append(p.Said, reason)
	}
	switch {
	case arguments == "":
	case len(p.Edits) == shownItems:
		p.MoreEdits++
	default:
		p.Edits = append(p.Edits, Edit{item > 0, item - 1, ClipValue(json.RawMessage(arguments), sourceBytes)})
	}
}

func (s *Story) people(p People) People {
	p.Edits = slices.Clone(p.Edits)
	for i := range p.Edits {
		p.Edits[i].Arguments = s.asData(p.Edits[i].Arguments)
	}
	return p
}

// Task is a task that has ended.
type Task struct {
	Source  string
	State   plait.TaskState
	Code    plait.Code
	Message string
	Loop    *plait.Loop
	Undone  bool
	Kept    []string
	// Size is the length of the output, which Load reads. Outputs are read one
	// at a time, as all together might not fit in memory.
	Size int
	Load func() (Output, error)
	People
}

// Output is a result, and the texts that came beside it.
type Output struct {
	Value  json.RawMessage
	Asides []string
}

// clip shows the output in about limit bytes, which the value and each aside share.
func (o Output) clip(limit int) string {
	if len(o.Asides) == 0 {
		return ClipValue(o.Value, limit)
	}
	sizes, total := make([]int, len(o.Asides)), 0
	for i, aside := range o.Asides {
		sizes[i], total = len(aside), total+len(aside)+1
	}
	half := fairShare([]int{len(o.Value), total}, limit)
	each := max(fairShare(sizes, half-len(sizes)*len(clipMark)), leastShare)
	asides := slices.Clone(o.Asides)
	if total > half {
		for i := range asides {
			asides[i] = ClipText(asides[i], each)
		}
	}
	return ClipValue(o.Value, half) + "\n" + ClipText(strings.Join(asides, "\n"), half)
}

// clipMark is as long as what ClipText adds.
const clipMark = "… [clipped: 999999 more bytes]\n"

// Tell adds tasks to the story.
func (s *Story) Tell(tasks []Task) (err error) {
	s.Tasks, err = s.show(choose(tasks, shownTasks), resultBytes, false)
	s.Omitted = len(tasks) - len(s.Tasks)
	return err
}

func (t Task) size() int { return t.Size + min(len(t.Message), messageBytes) }

// show has results share a budget: the small are shown whole, and the large get
// equal parts of the rest. With sources set, so do the steps' own lines.
func (s *Story) show(chosen []Task, budget int, sources bool) (all []Shown, _ error) {
	sizes, failures := make([]int, len(chosen)), make([]int, len(chosen))
	for i, task := range chosen {
		if sizes[i] = task.size(); sources {
			sizes = append(sizes, len(task.Source))
		}
		if task.Loop != nil {
			failures[i] = len(task.Loop.Failures)
		}
	}
	share, items := fairShare(sizes, budget), min(max(fairShare(failures, min(sharedItems, budget/leastTask)), 1), shownItems)
	line := sourceBytes
	if sources {
		share = max(share, leastShare)
		line = max(share, line)
	}
	for _, task := range chosen {
		shown := Shown{
			Source: ClipText(task.Source, line), State: string(task.State), Code: string(task.Code),
			Message: s.asData(ClipText(task.Message, min(share, messageBytes))), People: s.people(task.People),
		}
		shown.Undone, shown.Kept = task.Undone, ClipText(strings.Join(task.Kept, ", "), sourceBytes)
		if task.State == plait.TaskCompleted {
			output, err := task.Load()
			if err != nil {
				return nil, err
			}
			shown.Output = s.asData(output.clip(share))
		}
		if loop := task.Loop; loop != nil {
			shown.Total, shown.Failed = loop.Total, len(loop.Failures)
			for _, failure := range loop.Failures[:min(len(loop.Failures), items)] {
				failure.Message = s.asData(failure.Message)
				shown.Failures = append(shown.Failures, failure)
			}
		}
		all = append(all, shown)
	}
	return all, nil
}

// choose keeps the failures and the latest tasks of a very long run.
func choose(tasks []Task, most int) []Task {
	if len(tasks) <= most {
		return tasks
	}
	keep, kept := make([]bool, len(tasks)), 0
	for i, task := range tasks {
		if task.State == plait.TaskFailed && kept < most/4 {
			keep[i], kept = true, kept+1
		}
	}
	for i := len(tasks) - 1; kept < most; i-- {
		if !keep[i] {
			keep[i], kept = true, kept+1
		}
	}
	var chosen []Task
	for i, task := range tasks {
		if keep[i] {
			chosen = append(chosen, task)
		}
	}
	return chosen
}

// fairShare is the largest cap on each size that keeps their sum within budget.
func fairShare(sizes []int, budget int) int {
	left := budget
	for i, size := range slices.Sorted(slices.Values(sizes)) {
		if share := left / (len(sizes) - i); size > share {
			return share
		}
		left -= size
	}
	return budget
}

var (
	closingTag = regexp.MustCompile(`(?i)</(\s*result)`)
	openingTag = regexp.MustCompile(`(?i)<(\s*result\s*>)`)
)

// asData keeps a tool's text from closing the tag that marks it as data, and from
// opening one, which the real closing tag would make into another step's result.
func (s *Story) asData(text string) string {
	if !s.FirstEdition {
		text = openingTag.ReplaceAllString(unmarked(text), `\u003c$1`)
	}
	return closingTag.ReplaceAllString(text, `<\/$1`)
}
