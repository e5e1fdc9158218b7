package testsuite

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/plait-run/plait"
)

// Model is a [plait.Model] that plays a script. The zero value is an empty
// script, and a call that finds no reply fails for good. It is safe for
// concurrent use.
//
// A script finds the run so far in Messages[0], as the turns of a conversation
// are joined into one. Any later messages ask for a repair.
type Model struct {
	mu       sync.Mutex
	queued   map[plait.Role][]Reply
	standing map[plait.Role]Reply
	requests []plait.ModelRequest
}

// Planner queues replies for the planner, one text to a call.
func (m *Model) Planner(texts ...string) *Model { return m.say(plait.RolePlanner, texts) }

// Joiner queues replies for the joiner, one text to a call.
func (m *Model) Joiner(texts ...string) *Model { return m.say(plait.RoleJoiner, texts) }

// LLM queues replies for the llm tool, one text to a call. Parallel tasks take
// them in no fixed order; [Model.Always] with [From] can tell them apart.
func (m *Model) LLM(texts ...string) *Model { return m.say(plait.RoleLLM, texts) }

func (m *Model) say(role plait.Role, texts []string) *Model {
	for _, text := range texts {
		m.Queue(role, Text(text))
	}
	return m
}

// Queue adds replies for a role, one to a call.
func (m *Model) Queue(role plait.Role, replies ...Reply) *Model {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.queued == nil {
		m.queued = map[plait.Role][]Reply{}
	}
	m.queued[role] = append(m.queued[role], replies...)
	return m
}

// Always sets the reply that a role gets whenever its queue is empty.
func (m *Model) Always(role plait.Role, reply Reply) *Model {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.standing == nil {
		m.standing = map[plait.Role]Reply{}
	}
	m.standing[role] = reply
	return m
}

// Requests lists the calls so far: those of the given roles, or else all.
func (m *Model) Requests(roles ...plait.Role) []plait.ModelRequest {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.requests), func(request plait.ModelRequest) bool {
		return len(roles) > 0 && !slices.Contains(roles, request.Role)
	})
}

// Generate implements [plait.Model]. A reply that succeeds without [Tokens]
// counts one token for every four bytes.
func (m *Model) Generate(ctx context.Context, request plait.ModelRequest, emit func(plait.Delta)) (plait.ModelReply, error) {
	read, written := len(request.System), 0
	for _, message := range request.Messages {
		read += len(message.Content)
	}
	request = joinTurns(request)
	reply, err := m.next(request)(ctx, request, func(delta plait.Delta) {
		written += len(delta.Text)
		emit(delta)
	})
	if err == nil && reply.Tokens == nil {
		reply.Tokens = &plait.Tokens{Input: (read + 3) / 4, Output: (written + 3) / 4}
	}
	return reply, err
}

func joinTurns(request plait.ModelRequest) plait.ModelRequest {
	if request.Prefix > 1 {
		var turns []string
		for _, message := range request.Messages[:request.Prefix] {
			turns = append(turns, message.Content)
		}
		joined := []plait.Message{{Role: "user", Content: strings.Join(turns, "\n")}}
		request.Messages, request.Prefix = append(joined, request.Messages[request.Prefix:]...), 1
	}
	return request
}

func (m *Model) next(request plait.ModelRequest) Reply {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = append(m.requests, request)
	if queue := m.queued[request.Role]; len(queue) > 0 {
		m.queued[request.Role] = queue[1:]
		return queue[0]
	}
	if reply := m.standing[request.Role]; reply != nil {
		return reply
	}
	return Fail(&plait.ModelError{Reason: plait.ReasonPermanent, Message: fmt.Sprintf("the script has no %s reply left; queue another", request.Role)})
}

// Reply is a scripted model's side of one call. It has the contract of
// [plait.Model.Generate].
type Reply func(ctx context.Context, request plait.ModelRequest, emit func(plait.Delta)) (plait.ModelReply, error)

// Text streams its chunks as one reply.
func Text(chunks ...string) Reply {
	return func(_ context.Context, _ plait.ModelRequest, emit func(plait.Delta)) (plait.ModelReply, error) {
		for _, chunk := range chunks {
			emit(plait.Delta{Text: chunk})
		}
		return plait.ModelReply{}, nil
	}
}

// From replies with the text that write makes of the request.
func From(write func(plait.ModelRequest) string) Reply {
	return func(ctx context.Context, request plait.ModelRequest, emit func(plait.Delta)) (plait.ModelReply, error) {
		return Text(write(request))(ctx, request, emit)
	}
}

// Fail ends the call with err. A [*plait.ModelError] chooses the retry budget.
func Fail(err error) Reply {
	return func(context.Context, plait.ModelRequest, func(plait.Delta)) (plait.ModelReply, error) {
		return plait.ModelReply{}, err
	}
}

// Wait blocks until release is closed or the call is cancelled. With a nil
// channel it waits for the cancellation.
func Wait(release <-chan struct{}) Reply {
	return func(ctx context.Context, _ plait.ModelRequest, _ func(plait.Delta)) (plait.ModelReply, error) {
		select {
		case <-release:
			return plait.ModelReply{}, nil
		case <-ctx.Done():
			return plait.ModelReply{}, ctx.Err()
		}
	}
}

// Tokens reports a token count, as a part of a [Sequence].
func Tokens(input, output int) Reply {
	return func(context.Context, plait.ModelRequest, func(plait.Delta)) (plait.ModelReply, error) {
		return plait.ModelReply{Tokens: &plait.Tokens{Input: input, Output: output}}, nil
	}
}

// Sequence plays its parts as one reply, up to the first that fails. Text, Wait
// and Text make a stream that pauses, and Text and Fail one that breaks off.
func Sequence(parts ...Reply) Reply {
	return func(ctx context.Context, request plait.ModelRequest, emit func(plait.Delta)) (whole plait.ModelReply, err error) {
		for _, part := range parts {
			var reply plait.ModelReply
			reply, err = part(ctx, request, emit)
			whole.Tokens, whole.ID = cmp.Or(reply.Tokens, whole.Tokens), cmp.Or(reply.ID, whole.ID)
			if err != nil {
				break
			}
		}
		return whole, err
	}
}
