package demo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const firstPlan = `Thought: Find who holds enough stock, then get their quotes.
1. order("` + orderID + `")
2. warehouses()
3. alerts()
4. item($1.item)
5. stock($item, $1.item) for $item in $2
6. calculator("${1.quantity} * ${4.kg}")
7. quote($item.city, $1.city, $6) for $item in $5 if $item.units >= $1.quantity
8. join()
`

const secondPlan = `9. route($item.from, $1.city) for $item in $7 if $item.days <= $1.due_days
10. join()
`

// script is the reply to a step. The plans are fixed; whether the joiner writes the
// second, and its answer, are worked out from the results in its prompt.
func script(step, prompt string) (string, error) {
	switch step {
	case "plan-1":
		return firstPlan, nil
	case "join-1", "join-2":
		known, err := read(prompt)
		if err != nil {
			return "", err
		}
		return known.judge(), nil
	default:
		return "", fmt.Errorf("the demo's script has no reply for %s", step)
	}
}

// findings are the results in a prompt. A loop has nil for a dropped element.
type findings struct {
	order  order
	alerts []alert
	kg     float64
	quotes []*quote
	routes []*itinerary
}

var shownResult = regexp.MustCompile(`(?m)^Step \d+, (\w+): <result>(.*)</result>$`)

func read(prompt string) (findings, error) {
	results := map[string]string{}
	for _, match := range shownResult.FindAllStringSubmatch(prompt, -1) {
		results[match[1]] = match[2]
	}
	var f findings
	for _, want := range []struct {
		tool   string
		target any
	}{{"order", &f.order}, {"alerts", &f.alerts}, {"calculator", &f.kg}, {"quote", &f.quotes}, {"route", &f.routes}} {
		result, shown := results[want.tool]
		if !shown && want.tool == "route" { // it runs in the second round
			continue
		}
		if json.Unmarshal([]byte(result), want.target) != nil {
			return f, fmt.Errorf("the demo's script found no result of %s in its prompt", want.tool)
		}
	}
	f.quotes = slices.DeleteFunc(f.quotes, func(q *quote) bool { return q == nil || q.Days > f.order.DueDays })
	slices.SortStableFunc(f.quotes, func(a, b *quote) int { return cmp.Compare(a.EUR, b.EUR) })
	return f, nil
}

func (f findings) judge() string {
	if len(f.quotes) > 0 && len(f.alerts) > 0 && f.routes == nil {
		return fmt.Sprintf("Thought: %s is cheapest, but there is %s at %s. Trace each route that is fast enough.\n",
			f.quotes[0].From, f.alerts[0].Cause, f.alerts[0].Place) + secondPlan
	}
	var passedOver []string
	for _, q := range f.quotes {
		days, causes := f.arrival(q)
		if days <= f.order.DueDays {
			answer := fmt.Sprintf("Ship from %s for €%g: %d × %s (%g kg) reach %s on day %d of %d.",
				q.From, q.EUR, f.order.Quantity, f.order.Item, f.kg, f.order.City, days, f.order.DueDays)
			return finish(answer, passedOver)
		}
		passedOver = append(passedOver, fmt.Sprintf("%s quotes €%g, but needs %d days with %s.", q.From, q.EUR, days, causes))
	}
	return finish(fmt.Sprintf("No warehouse can get %d × %s to %s by day %d.", f.order.Quantity, f.order.Item, f.order.City, f.order.DueDays), passedOver)
}

func finish(answer string, passedOver []string) string {
	return "Thought: That settles it.\nAction: Finish(" + strings.Join(append([]string{answer}, passedOver...), "\n") + ")"
}

// arrival adds the delays on a quote's route to its usual days.
func (f findings) arrival(q *quote) (days int, causes string) {
	days = q.Days
	var named []string
	for _, r := range f.routes {
		for _, a := range f.alerts {
			if r != nil && r.From == q.From && slices.Contains(r.Via, a.Place) {
				days, named = days+a.DelayDays, append(named, a.Cause+" at "+a.Place)
			}
		}
	}
	return days, strings.Join(named, " and ")
}
