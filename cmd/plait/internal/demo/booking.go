package demo

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/worker"
)

// BookingRequest asks for a write, which waits for a person.
func BookingRequest() plait.Request {
	return plait.Request{Agent: bookingAgent.Name, Input: "Ship order " + orderID + " from Milan.", Interactive: true}
}

var bookingAgent = plait.Agent{
	Name: "demo-booking", Description: "Books an order's shipment, once a person has approved it.",
	Model: "booking/demo", GoTools: []string{"order", "book"},
}

type booking struct {
	From  string `json:"from"`
	To    string `json:"to"`
	Item  string `json:"item"`
	Units int    `json:"units"`
}

// bookTool checks the stock, and books nothing anywhere.
func (c *company) bookTool() plait.Tool {
	return worker.NewTool("book", "Books a shipment.", plait.EffectWrite, func(_ context.Context, b booking) (booking, error) {
		for _, w := range c.Warehouses {
			if w.City == b.From && b.Units > 0 && b.Units <= w.Stock[b.Item] {
				return b, nil
			}
		}
		return b, fmt.Errorf("%s cannot ship %d × %s", b.From, b.Units, b.Item)
	})
}

// bookingScript answers with what was booked, which a person may have edited.
func bookingScript(step, prompt string) (string, error) {
	if step == "plan-1" {
		return `1. order("` + orderID + `")` + "\n2. book(\"Milan\", $1.city, $1.item, $1.quantity)\n3. join()\n", nil
	}
	for _, match := range shownResult.FindAllStringSubmatch(prompt, -1) {
		if b := (booking{}); match[1] == "book" && json.Unmarshal([]byte(match[2]), &b) == nil {
			return finish(fmt.Sprintf("Booked %d × %s from %s to %s.", b.Units, b.Item, b.From, b.To), nil), nil
		}
	}
	return finish("Nothing was booked.", nil), nil
}
