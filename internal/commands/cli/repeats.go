package cli

import (
	"fmt"
	"reflect"

	"github.com/alecthomas/kong"
)

// noRepeats refuses a second value where kong would keep only the last. A flag
// may be repeated if its field is a slice, or a map and the keys differ.
func noRepeats() []kong.Option {
	return []kong.Option{kong.WithBeforeApply(refuseRepeatedFlags), kong.KindMapper(reflect.Map, kong.MapperFunc(decodeNewKeys))}
}

func refuseRepeatedFlags(ctx *kong.Context) error {
	seen := map[*kong.Flag]bool{}
	for _, step := range ctx.Path {
		flag := step.Flag
		if flag == nil || flag.IsMap() || flag.Target.Kind() == reflect.Slice {
			continue
		}
		if seen[flag] {
			return fmt.Errorf("--%s is given more than once; give it once, or run the command once for each value", flag.Name)
		}
		seen[flag] = true
	}
	return nil
}

func decodeNewKeys(ctx *kong.DecodeContext, target reflect.Value) error {
	given := reflect.New(target.Type()).Elem()
	if err := kong.NewRegistry().RegisterDefaults().ForValue(given).Decode(ctx, given); err != nil {
		return err
	}
	if target.IsNil() {
		target.Set(reflect.MakeMap(target.Type()))
	}
	for key, value := range given.Seq2() {
		if target.MapIndex(key).IsValid() {
			return fmt.Errorf("%q is given more than once; keep the one that you mean", key)
		}
		target.SetMapIndex(key, value)
	}
	return nil
}

// Distinct returns the values of a repeated flag in their order, each once.
func Distinct[Value comparable](values []Value) (distinct []Value) {
	seen := map[Value]bool{}
	for _, v := range values {
		if !seen[v] {
			seen[v], distinct = true, append(distinct, v)
		}
	}
	return distinct
}
