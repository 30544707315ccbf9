package match

import (
	"errors"
	"slices"

	"cel.dev/cel-go/common/ast"

	"turnout/internal/armor/waf"
	"turnout/internal/http1"
)

// signatures compiles a set's name and then, if there are any, its options or else the ids to leave out.
func (c *compiler) signatures(takesOptions bool, args []ast.Expr) value[bool] {
	set, err := waf.Find(literal[string](c, args[0], "a set's name in quotes"))
	if err != nil {
		c.refuse(args[0], "%v", err)
		return constant(false)
	}
	choice := waf.Choice{Set: set, Sensitivity: waf.MostSensitive}
	switch {
	case len(args) == 1:
	case takesOptions:
		c.options(&choice, args[1])
	default:
		choice.OptOut = c.ids(set, args[1], false)
	}
	if choice.IsEmpty() {
		c.Warnings = append(c.Warnings, c.errorf(args[0], "no signature of %s is chosen, so it matches nothing", set.Name).Error())
	}
	program, index := c.Program, len(c.Choices)
	c.Needs, c.Choices = c.Needs|NeedsHTTP, append(c.Choices, choice)
	return func(in *Input) (bool, bool) { return in.inspect(program.inspectors[index]), true }
}

func (c *compiler) options(choice *waf.Choice, e ast.Expr) {
	if e.Kind() != ast.MapKind {
		c.refuse(e, "options are needed here, such as {'sensitivity': 1}")
		return
	}
	for _, entry := range e.AsMap().Entries() {
		key, given := entry.AsMapEntry().Key(), entry.AsMapEntry().Value()
		switch name := literal[string](c, key, "an option's name in quotes"); name {
		case "sensitivity":
			level := literal[int64](c, given, "a number")
			if level < 0 || level > waf.MostSensitive {
				c.refuse(given, "sensitivity %d is out of range: use 0 to %d", level, waf.MostSensitive)
			}
			choice.Sensitivity = int(level)
		case "opt_in_rule_ids":
			choice.OptIn = c.ids(choice.Set, given, true)
		case "opt_out_rule_ids":
			choice.OptOut = c.ids(choice.Set, given, false)
		default:
			c.refuse(key, "no option is named %.80q: use sensitivity, opt_in_rule_ids or opt_out_rule_ids", name)
		}
	}
	if choice.OptIn != nil && (choice.Sensitivity != 0 || choice.OptOut != nil) {
		c.refuse(e, "opt_in_rule_ids needs 'sensitivity': 0, and no opt_out_rule_ids")
	}
}

func (c *compiler) ids(set *waf.Set, e ast.Expr, mustExist bool) (ids []string) {
	if e.Kind() != ast.ListKind {
		c.refuse(e, "a list of signatures is needed here, such as ['%s']", set.Signatures[0].ID)
		return nil
	}
	for _, element := range e.AsList().Elements() {
		id := literal[string](c, element, "a signature's id in quotes")
		switch err := set.Check(id); {
		case err == nil:
			ids = append(ids, id)
		case errors.Is(err, waf.ErrRetired) && !mustExist:
			c.Warnings = append(c.Warnings, c.errorf(element, "%v", err).Error())
		default:
			c.refuse(element, "%v", err)
		}
	}
	return ids
}

func (in *Input) inspect(inspector *waf.Inspector) (matched bool) {
	if in.message == nil {
		in.message = waf.NewMessage(string(in.Method), string(in.Path()), string(in.query()))
		in.message.AddHeader("Host", string(in.Host))
		for _, field := range in.Header.Fields() {
			if name := string(field.Name); !slices.Contains(in.Added, name) {
				in.message.AddHeader(name, string(field.Value))
			}
		}
	}
	if inspector.NeedsBody && in.Body != nil && !in.hasBody {
		in.hasBody = true
		content := in.Body.Start(in.Inspection.BodyBytes)
		in.message.SetBody(string(content), string(in.Header.Get(http1.ContentType)), in.Inspection.JSONTypes)
	}
	if in.message.IsTooLarge() {
		in.Budget = -1
	}
	if in.Budget < 0 {
		return false
	}
	finding := inspector.Inspect(in.message)
	if finding != nil {
		if in.Finding = finding; !in.Inspection.Verbose {
			finding.Field, finding.Value = "", ""
		}
	}
	return finding != nil
}
