// Package match is the language of security rules: Google's subset of CEL.
//
// cel-go parses an expression, and this package turns the tree into typed
// closures. Its strings are bytes of the request where CEL's are Unicode, and
// evaluating allocates nothing unless it looks up a place or runs signatures.
package match

import (
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/parser"

	"turnout/internal/armor/waf"
	"turnout/internal/plan"
)

const (
	longestExpression = 8192
	deepestNesting    = 64
)

// Needs is a set of the things that an expression reads, beside the client's address.
type Needs uint8

// The needs.
const (
	NeedsHTTP Needs = 1 << iota
	NeedsHandshake
	NeedsPlace
)

// Program is a compiled expression.
type Program struct {
	Needs Needs
	// Choices are the signatures that it runs.
	Choices []waf.Choice
	// Warnings say what may surprise, and where.
	Warnings []string

	root       value[bool]
	inspectors []*waf.Inspector // of Choices
}

// value is a part of an expression. It is unknown where CEL has an error, such as for a missing header.
type value[T any] func(*Input) (_ T, known bool)

// node is a value of exactly one type. An address is a string too, which inIpRange needn't parse.
type node struct {
	truth   value[bool]
	number  value[int64]
	text    value[[]byte]
	address addressOf
}

// Error is a mistake at a position. Both its numbers start at 1.
type Error struct {
	Line, Column int
	Message      string
}

func (e *Error) Error() string { return fmt.Sprintf("%d:%d: %s", e.Line, e.Column, e.Message) }

func errorAt(where common.Location, message string) *Error {
	return &Error{max(where.Line(), 1), max(where.Column(), 0) + 1, message}
}

var celParser = sync.OnceValues(func() (*parser.Parser, error) {
	return parser.NewParser(parser.MaxRecursionDepth(deepestNesting), parser.ErrorReportingLimit(1))
})

// Compile returns the program of an expression, or its first mistake.
func Compile(expression string) (*Program, error) {
	if len(expression) > longestExpression {
		return nil, fmt.Errorf("has %d bytes: use at most %d, and split it among rules", len(expression), longestExpression)
	}
	p, err := celParser()
	if err != nil {
		return nil, err
	}
	tree, problems := p.Parse(common.NewTextSource(expression))
	if all := problems.GetErrors(); len(all) > 0 {
		return nil, errorAt(all[0].Location, fmt.Sprintf("%.300s", strings.ReplaceAll(all[0].Message, "\n", " ")))
	}
	c := compiler{Program: &Program{}, source: tree.SourceInfo()}
	if c.root = c.truth(tree.Expr()); c.err != nil {
		return nil, c.err
	}
	return c.Program, nil
}

// Load compiles the program's signatures. It must come before Matches.
func (p *Program) Load(exclusions []plan.Exclusion) error {
	for _, choice := range p.Choices {
		inspector, err := waf.NewInspector(choice, exclusions)
		if err != nil {
			return err
		}
		p.inspectors = append(p.inspectors, inspector)
	}
	return nil
}

// Matches reports whether the expression is true. It is safe for concurrent use.
func (p *Program) Matches(in *Input) bool {
	in.scratch, in.Finding = in.scratch[:0], nil
	truth, known := p.root(in)
	return truth && known
}

// compiler goes on after a mistake, with values that are never run.
type compiler struct {
	*Program
	source *ast.SourceInfo
	err    *Error
}

func (c *compiler) errorf(at ast.Expr, format string, args ...any) *Error {
	return errorAt(c.source.GetStartLocation(at.ID()), fmt.Sprintf(format, args...))
}

func (c *compiler) refuse(at ast.Expr, format string, args ...any) node {
	if c.err == nil {
		c.err = c.errorf(at, format, args...)
	}
	return node{}
}

func (c *compiler) node(e ast.Expr) node {
	switch e.Kind() {
	case ast.LiteralKind:
		switch literal := e.AsLiteral().Value().(type) {
		case bool:
			return node{truth: constant(literal)}
		case int64:
			return node{number: constant(literal)}
		case string:
			return node{text: constant([]byte(literal))}
		}
	case ast.IdentKind, ast.SelectKind:
		return c.attribute(e)
	case ast.CallKind:
		return c.call(e)
	}
	return c.refuse(e, "the rule language has only strings, integers and booleans here")
}

func constant[T any](v T) value[T] { return func(*Input) (T, bool) { return v, true } }

func (c *compiler) truth(e ast.Expr) value[bool] {
	n := c.node(e)
	if n.truth == nil {
		c.refuse(e, "a condition is needed here, such as a comparison")
	}
	return n.truth
}

func (c *compiler) text(e ast.Expr) value[[]byte] {
	n := c.node(e)
	if n.text == nil {
		c.refuse(e, "a string is needed here")
	}
	return n.text
}

// literal returns a value that must be written out.
func literal[T string | int64](c *compiler, e ast.Expr, what string) (v T) {
	isRight := e.Kind() == ast.LiteralKind
	if isRight {
		v, isRight = e.AsLiteral().Value().(T)
	}
	if !isRight {
		c.refuse(e, "%s is needed here", what)
	}
	return v
}
