package simulate

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"turnout/internal/api"
	"turnout/internal/plan"
	"turnout/internal/planner"
	"turnout/internal/resource"
)

// MostAmount bounds each number of a scenario.
const MostAmount = 1e12

// mostEntries bounds each of its lists.
const mostEntries = 256

// ErrNoDemand refuses a scenario in which nothing arrives.
var ErrNoDemand = errors.New("demand: give some, such as 100 in the zone local-a")

// Check refuses what no configuration could answer. An error starts with the name of a field.
func Check(s api.Scenario) error {
	if err := errors.Join(checkAmounts("demand", s.Demand), checkAmounts("down", s.Down), checkAmounts("capacity", s.Capacity)); err != nil {
		return err
	} else if len(s.Services) > mostEntries {
		return fmt.Errorf("service: name at most %d, or none for all", mostEntries)
	}
	total := 0.0
	for _, zone := range slices.Sorted(maps.Keys(s.Demand)) {
		if err := resource.InZone(zone).Check(); err != nil {
			return fmt.Errorf("demand: %w", err)
		}
		total += s.Demand[zone]
	}
	if total == 0 {
		return ErrNoDemand
	}
	return nil
}

func checkAmounts[N int | float64](field string, amounts map[string]N) error {
	if len(amounts) > mostEntries {
		return fmt.Errorf("%s: name at most %d places", field, mostEntries)
	}
	for place, amount := range amounts {
		if place == "" || amount < 0 || float64(amount) > MostAmount {
			return fmt.Errorf("%s: %.80q needs a name, and a number from 0 to %g", field, place, MostAmount)
		}
	}
	return nil
}

// Ask answers a user's scenario, for the shown services of a plan.
func Ask(all []*plan.Service, shown func(plan.ID) bool, s api.Scenario) ([]Answer, error) {
	if err := Check(s); err != nil {
		return nil, err
	}
	services, err := proxied(all, shown, s.Services)
	if err != nil {
		return nil, err
	}
	scenario := Scenario{Down: s.Down, Capacities: s.Capacity}
	for _, zone := range slices.Sorted(maps.Keys(s.Demand)) {
		scenario.Demands = append(scenario.Demands, planner.Demand{Zone: zone, Amount: s.Demand[zone]})
	}
	return Run(services, scenario)
}

func proxied(all []*plan.Service, shown func(plan.ID) bool, names []string) ([]*plan.Service, error) {
	all = slices.DeleteFunc(slices.Clone(all), func(s *plan.Service) bool { return !s.Proxied || !shown(s.ID) })
	if len(all) == 0 {
		return nil, errors.New("there is no backend service of a proxy; passthrough has no capacity, and gives every endpoint an equal share")
	}
	is := func(s *plan.Service, name string) bool { return resource.Means(name, string(s.ID)) }
	for _, name := range names {
		if !slices.ContainsFunc(all, func(s *plan.Service) bool { return is(s, name) }) {
			return nil, fmt.Errorf("there is no backend service %.200q of a proxy", name)
		}
	}
	return slices.DeleteFunc(all, func(s *plan.Service) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return is(s, name) })
	}), nil
}
