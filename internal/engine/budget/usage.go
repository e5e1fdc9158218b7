package budget

import (
	"math"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
)

// Sum adds up two totals. Tokens without a price, in either, leave the cost unknown.
func Sum(a, b plait.Usage) plait.Usage {
	sum := plait.Usage{
		ModelCalls: a.ModelCalls + b.ModelCalls, ToolCalls: a.ToolCalls + b.ToolCalls,
		InputTokens: a.InputTokens + b.InputTokens, OutputTokens: a.OutputTokens + b.OutputTokens,
		CachedTokens: a.CachedTokens + b.CachedTokens, ReasoningTokens: a.ReasoningTokens + b.ReasoningTokens,
		Incomplete: a.Incomplete || b.Incomplete,
	}
	if (a.Cost.Known || b.Cost.Known) && !unpriced(a) && !unpriced(b) {
		sum.Cost = spec.Dollars(a.Cost.USD + b.Cost.USD)
	}
	return sum
}

// since is what a total has gained.
func since(was, now plait.Usage) plait.Usage {
	now.ModelCalls, now.ToolCalls = now.ModelCalls-was.ModelCalls, now.ToolCalls-was.ToolCalls
	now.InputTokens, now.OutputTokens = now.InputTokens-was.InputTokens, now.OutputTokens-was.OutputTokens
	now.CachedTokens, now.ReasoningTokens = now.CachedTokens-was.CachedTokens, now.ReasoningTokens-was.ReasoningTokens
	if now.Cost.Known {
		now.Cost.USD -= was.Cost.USD
	}
	return now
}

func unpriced(u plait.Usage) bool { return !u.Cost.Known && u.InputTokens+u.OutputTokens > 0 }

// millionths is dollars as they are lent. Anything at all is at least one.
func millionths(usd float64) int { return int(min(math.Ceil(math.Round(usd*1e9)/1e3), unlimited)) }
