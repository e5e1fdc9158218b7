package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plait-run/plait"
)

// contextFlag collects --context. Admission gives each value its declared type.
type contextFlag struct{ values **plait.Context }

func addContextFlag(command *cobra.Command, values **plait.Context) {
	command.Flags().Var(contextFlag{values}, "context", "a value of the agent's context, which no model sees; give one flag for each")
}

func (f contextFlag) Set(flag string) error {
	name, value, ok := strings.Cut(flag, "=")
	if !ok || name == "" {
		return errors.New("write NAME=VALUE, such as customer_id=c_42")
	}
	if *f.values == nil {
		*f.values = &plait.Context{}
	}
	if _, twice := (**f.values)[name]; twice {
		return fmt.Errorf("%s is given twice; keep one", name)
	}
	(**f.values)[name] = value
	return nil
}

func (contextFlag) String() string { return "" }
func (contextFlag) Type() string   { return "NAME=VALUE" }
