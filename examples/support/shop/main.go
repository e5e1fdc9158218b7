// Command shop is a made-up shop's MCP server. It moves no money and sends no
// courier: it writes what it would have done to shop.log.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type order struct {
	ID         int    `json:"id"`
	Item       string `json:"item"`
	TotalCents int    `json:"total_cents"`
	Status     string `json:"status"`

	customer    string
	cardExpired bool
}

var orders = map[int]order{
	7:  {ID: 7, Item: "kettle", TotalCents: 8900, Status: "delivered", customer: "c_ada"},
	8:  {ID: 8, Item: "desk lamp", TotalCents: 2350, Status: "delivered", customer: "c_ada", cardExpired: true},
	9:  {ID: 9, Item: "bookcase", TotalCents: 14000, Status: "in transit", customer: "c_ada"},
	10: {ID: 10, Item: "radio", TotalCents: 6100, Status: "delivered", customer: "c_bob"},
}

// Every request names its customer, and the shop trusts that. The agent file binds it.
type lookup struct {
	Customer string `json:"customer"`
	Order    int    `json:"order"`
}

type refund struct {
	lookup
	Cents int `json:"cents" jsonschema:"at most the order's total"`
}

type receipt struct {
	Receipt string `json:"receipt"`
	Cents   int    `json:"cents"`
}

type pickup struct {
	ID string `json:"id"`
}

type cancellation struct {
	Customer string `json:"customer"`
	Pickup   string `json:"pickup"`
}

func (l lookup) find() (order, error) {
	if found, ok := orders[l.Order]; ok && found.customer == l.Customer {
		return found, nil
	}
	return order{}, fmt.Errorf("this customer has no order %d", l.Order)
}

func show(_ context.Context, _ *mcp.CallToolRequest, in lookup) (*mcp.CallToolResult, order, error) {
	found, err := in.find()
	return nil, found, err
}

func book(_ context.Context, call *mcp.CallToolRequest, in lookup) (*mcp.CallToolResult, pickup, error) {
	if _, err := in.find(); err != nil {
		return nil, pickup{}, err
	}
	booked := pickup{"P-" + reference(call)}
	return nil, booked, record("pickup %s booked for %s: order %d", booked.ID, in.Customer, in.Order)
}

func cancel(_ context.Context, _ *mcp.CallToolRequest, in cancellation) (*mcp.CallToolResult, pickup, error) {
	return nil, pickup{in.Pickup}, record("pickup %s cancelled for %s", in.Pickup, in.Customer)
}

func pay(_ context.Context, call *mcp.CallToolRequest, in refund) (*mcp.CallToolResult, receipt, error) {
	switch o, err := in.find(); {
	case err != nil:
		return nil, receipt{}, err
	case o.Status != "delivered" || in.Cents < 1 || in.Cents > o.TotalCents:
		return nil, receipt{}, fmt.Errorf("order %d cannot be refunded %d cents", in.Order, in.Cents)
	case o.cardExpired:
		return nil, receipt{}, fmt.Errorf("the card that paid for order %d has expired", in.Order)
	}
	paid := receipt{"R-" + reference(call), in.Cents}
	return nil, paid, record("refund %s to %s: order %d, %d cents", paid.Receipt, in.Customer, in.Order, in.Cents)
}

// reference comes from the call's idempotency key, which a real shop would pass to its courier or payment provider.
func reference(call *mcp.CallToolRequest) string {
	key, _ := call.Params.Meta["plait/idempotency_key"].(string)
	return fmt.Sprintf("%.8s", key)
}

func record(format string, args ...any) error {
	file, err := os.OpenFile("shop.log", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = fmt.Fprintf(file, format+"\n", args...)
	return err
}

func main() {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "order", Description: "Looks up an order.", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, show)
	mcp.AddTool(server, &mcp.Tool{Name: "refund", Description: "Refunds a delivered order."}, pay)
	mcp.AddTool(server, &mcp.Tool{Name: "book_pickup", Description: "Books a courier to collect an order."}, book)
	mcp.AddTool(server, &mcp.Tool{Name: "cancel_pickup", Description: "Cancels a pickup."}, cancel)
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
