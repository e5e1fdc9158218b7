package bench

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/worker"
)

// errand is a request's work: the agent's tools, and what the model replies to Plait.
type errand struct {
	name    string
	tools   []plait.Tool
	replies []string
	// direct lets the last plan give the answer.
	direct bool
}

// errands are a greeting, the shapes, and the most common work of all: find a
// customer, their orders and the products in those, and then act on what is seen.
func errands() []errand {
	all := []errand{{name: "greeting", tools: library(), replies: []string{answer}}}
	for _, s := range shapes() {
		all = append(all, errand{name: s.name, tools: library(), replies: append(s.plans(), answer)})
	}
	const look = `1. customer("ada@example.com")
2. order($id) for $id in $1.orders
3. product($id) for $id in unique($2[*].items[*].product_id)
4. join()
`
	const act = "5. exchange(order_id=\"order-2\", product_id=\"product-3\")\n"
	return append(all,
		errand{name: "shop", tools: shop(), replies: []string{look, act + "6. join()\n", answer}},
		errand{name: "shop-direct", tools: shop(), replies: []string{look, act + "6. finish($5)\n"}, direct: true})
}

// library has the shapes' tools. No two of their results are the same.
func library() (tools []plait.Tool) {
	type input struct {
		Text string `json:"text"`
	}
	var made atomic.Int32
	for _, name := range []string{"search", "compute", "step", "list_items", "read_page"} {
		tools = append(tools, worker.NewTool(name, "Works on a text.", plait.EffectRead, func(context.Context, input) (any, error) {
			if name == "list_items" {
				return items(), nil
			}
			return fmt.Sprintf("result %02d", made.Add(1)), nil
		}))
	}
	return tools
}

func shop() []plait.Tool {
	type (
		byEmail struct {
			Email string `json:"email"`
		}
		byID struct {
			ID string `json:"id"`
		}
		customer struct {
			Orders []string `json:"orders"`
		}
		item struct {
			ProductID string `json:"product_id"`
		}
		order struct {
			ID    string `json:"id"`
			Items []item `json:"items"`
		}
		product struct {
			ID      string `json:"id"`
			InStock bool   `json:"in_stock"`
		}
		exchange struct {
			OrderID   string `json:"order_id"`
			ProductID string `json:"product_id"`
		}
	)
	return []plait.Tool{
		worker.NewTool("customer", "Finds a customer.", plait.EffectRead, func(context.Context, byEmail) (customer, error) {
			return customer{[]string{"order-1", "order-2", "order-3"}}, nil
		}),
		worker.NewTool("order", "Reads an order.", plait.EffectRead, func(_ context.Context, in byID) (order, error) {
			return order{in.ID, []item{{"product-0"}, {"product" + in.ID[len("order"):]}}}, nil
		}),
		worker.NewTool("product", "Reads a product.", plait.EffectRead, func(_ context.Context, in byID) (product, error) {
			return product{in.ID, true}, nil
		}),
		worker.NewTool("exchange", "Exchanges an order for another product.", plait.EffectWrite, func(context.Context, exchange) (string, error) {
			return "exchanged", nil
		}),
	}
}
