package cli

import (
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"turnout/internal/api"
	"turnout/internal/control"
	"turnout/internal/simulate"
)

func simulateCommand() *cobra.Command {
	var demands, down, capacities []string
	var scenario api.Scenario
	cmd := &cobra.Command{
		Use:   "simulate [-f FILE|DIR]... --demand ZONE=N...",
		Short: "Show how some demand would be shared among zones",
		Long: `Show how some demand would be shared among zones, by the planner that live traffic uses.
It takes the server's configuration, or with -f that of files. Every endpoint is healthy unless --down says otherwise.

N is in the service's own unit: requests per second, or what is open at once.
A zone that is down still has its demand; leave that out if its clients are gone too.`,
		Example: "  turnout simulate -f web.yaml --demand east-a=300 --demand east-b=200 --down east-b",
		Args:    cobra.NoArgs,
	}
	source, format, flags := sourceFlags(cmd), formatFlag(cmd), cmd.Flags()
	flags.StringSliceVar(&demands, "demand", nil, "what arrives in a zone, as `ZONE=N`; repeatable")
	flags.StringSliceVar(&down, "down", nil, "a zone, region or group that is down, or `PLACE=N` for N endpoints of each of its groups; repeatable")
	flags.StringSliceVar(&capacities, "capacity", nil, "the load at which a group's reported utilization fills it, as `PLACE=N`; repeatable")
	flags.StringSliceVar(&scenario.Services, "service", nil, "show only this backend `service`; repeatable")
	check(cmd, func([]string) error { return parseScenario(&scenario, demands, down, capacities) })
	cmd.RunE = work(func(cmd *cobra.Command, _ []string) error {
		answers, err := askSource(cmd, source, "", func(client *api.Client) ([]simulate.Answer, error) {
			return client.Simulate(cmd.Context(), source.project, scenario)
		}, func(state *control.State) ([]simulate.Answer, error) {
			return simulate.Ask(state.Plan.Whole().Services, source.shows, scenario)
		})
		if err != nil {
			return err
		}
		return show(cmd.OutOrStdout(), *format, answers, simulationTable)
	})
	return cmd
}

func parseScenario(scenario *api.Scenario, demands, down, capacities []string) (err error) {
	if scenario.Demand, err = parseAmounts("--demand", demands, 0); err != nil {
		return err
	}
	if scenario.Capacity, err = parseAmounts("--capacity", capacities, 0); err != nil {
		return err
	}
	amounts, err := parseAmounts("--down", down, api.AllDown)
	if err != nil {
		return err
	}
	scenario.Down = map[string]int{}
	for place, n := range amounts {
		if scenario.Down[place] = int(n); n != math.Trunc(n) {
			return fmt.Errorf("--down %s: count whole endpoints", place)
		}
	}
	if err := simulate.Check(*scenario); errors.Is(err, simulate.ErrNoDemand) {
		return errors.New("give some --demand, such as local-a=100")
	} else if err != nil {
		return fmt.Errorf("--%w", err)
	}
	return nil
}

// parseAmounts reads NAME=N. A bare name has the value otherwise, unless that is 0.
func parseAmounts(flag string, values []string, otherwise float64) (map[string]float64, error) {
	amounts := map[string]float64{}
	for _, value := range values {
		name, text, numbered := strings.Cut(value, "=")
		amount, err := strconv.ParseFloat(text, 64)
		if !numbered && otherwise > 0 {
			amount, err = otherwise, nil
		}
		if inRange := amount >= 0 && amount <= simulate.MostAmount; err != nil || name == "" || !inRange {
			return nil, fmt.Errorf("%s %q: write a name, = and a number from 0 up", flag, value)
		}
		if _, repeated := amounts[name]; repeated {
			return nil, fmt.Errorf("%s: %q is given twice", flag, name)
		}
		amounts[name] = amount
	}
	return amounts, nil
}

func simulationTable(t *table, answers []simulate.Answer) {
	for i, name := range labels(answers, func(a simulate.Answer) string { return a.Service }) {
		a := answers[i]
		if i > 0 {
			t.row()
		}
		t.row(fmt.Sprintf("%s: %s %s", name, number(a.Demand), a.Unit))
		t.row("GROUP", "ZONE", "HEALTHY", "CAPACITY", "LOAD", "SHARE", "FULLNESS")
		for _, g := range a.Groups {
			t.row(path.Base(g.Group), orDash(g.Zone), fmt.Sprintf("%d/%d", g.Healthy, g.Endpoints),
				capacityText(g.Capacity, g.Drained), number(g.Load), percentage(g.Share), fullnessBar(g.Load, g.Capacity))
		}
		t.row(verdict(a))
	}
}

func verdict(a simulate.Answer) string {
	text := "Every group is within its capacity."
	switch {
	case a.Unserved > 0:
		text = fmt.Sprintf("%s of the demand fails: no group may take it.", percentage(a.Unserved/a.Demand))
	case slices.ContainsFunc(a.Groups, func(g simulate.Group) bool { return g.Capacity != nil && g.Load > *g.Capacity }):
		text = "The demand is over capacity. Nothing is refused, but groups are overfilled."
	case slices.ContainsFunc(a.Groups, func(g simulate.Group) bool { return g.Capacity == nil && g.Load > 0 }):
		text = "A group without a target counts as having room: give --capacity to limit it."
	}
	return fmt.Sprintf("%s %s leaves its zone, and %s its region.", text, percentage(a.CrossZone/a.Demand), percentage(a.CrossRegion/a.Demand))
}
