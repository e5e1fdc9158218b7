// Command shop is a made-up shop's MCP server. It moves no money and sends no
// mail: it writes what it would have done to shop.log.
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
	Email      string `json:"email"`
}

var orders = map[int]order{
	7: {7, "kettle", 4900, "delivered", "customer7@example.com"},
	8: {8, "desk lamp", 2350, "in transit", "customer8@example.com"},
}

type lookup struct {
	ID int `json:"id" jsonschema:"the order's number"`
}

type refund struct {
	Order int `json:"order"`
	Cents int `json:"cents" jsonschema:"at most the order's total"`
}

type receipt struct {
	Receipt string `json:"receipt"`
}

type message struct {
	To   string `json:"to" jsonschema:"an email address"`
	Text string `json:"text"`
}

type sent struct {
	Sent bool `json:"sent"`
}

func find(_ context.Context, _ *mcp.CallToolRequest, in lookup) (*mcp.CallToolResult, order, error) {
	found, ok := orders[in.ID]
	if !ok {
		return nil, found, fmt.Errorf("there is no order %d", in.ID)
	}
	return nil, found, nil
}

func pay(_ context.Context, call *mcp.CallToolRequest, in refund) (*mcp.CallToolResult, receipt, error) {
	if o := orders[in.Order]; o.Status != "delivered" || in.Cents < 1 || in.Cents > o.TotalCents {
		return nil, receipt{}, fmt.Errorf("order %d cannot be refunded %d cents", in.Order, in.Cents)
	}
	// A real shop would pass this key to its payment provider.
	key, _ := call.Params.Meta["plait/idempotency_key"].(string)
	paid := receipt{fmt.Sprintf("R-%.8s", key)}
	return nil, paid, record("refund %s: order %d, %d cents", paid.Receipt, in.Order, in.Cents)
}

func tell(_ context.Context, _ *mcp.CallToolRequest, in message) (*mcp.CallToolResult, sent, error) {
	return nil, sent{true}, record("mail to %q: %q", in.To, in.Text)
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
	mcp.AddTool(server, &mcp.Tool{Name: "order", Description: "Looks up an order.", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, find)
	mcp.AddTool(server, &mcp.Tool{Name: "refund", Description: "Refunds a delivered order."}, pay)
	mcp.AddTool(server, &mcp.Tool{Name: "notify", Description: "Emails a customer."}, tell)
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
