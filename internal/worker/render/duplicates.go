package render

import (
	"strings"

	"triagebox/internal/advisory"
	"triagebox/internal/inert"
)

// duplicatesLine names other reports only in code spans, where GitLab links nothing and tells nobody.
func (p *page) duplicatesLine() string {
	var lines []string
	for _, kind := range []struct {
		relation advisory.Relation
		words    string
	}{
		{advisory.SameFlaw, "**Duplicate, proved:** the same flaw as report "},
		{advisory.Returned, "**Regression:** this flaw was fixed and has returned. See report "},
		{advisory.SurvivesFix, "**Incomplete fix:** this flaw survives the fix of report "},
		{advisory.Possible, "**Possible duplicate:** compare it with report "},
	} {
		var ids []string
		for _, d := range p.Duplicates {
			if d.Relation == kind.relation {
				ids = append(ids, inert.Code(d.ReportID))
			}
		}
		if len(ids) > 0 {
			lines = append(lines, kind.words+strings.Join(ids, ", ")+".")
		}
	}
	return strings.Join(lines, "\n\n")
}

func (p *page) comparisonItems() (items []string) {
	if p.Comparison == nil {
		return nil
	}
	for _, d := range p.Duplicates {
		items = append(items, "Earlier report "+inert.Code(d.ReportID)+": "+inert.Words(d.Reason))
	}
	for _, d := range p.Comparison.Later {
		items = append(items, "Later report "+inert.Code(d.ReportID)+": "+inert.Words(d.Reason))
	}
	if p.Comparison.Status == string(advisory.NotRun) {
		items = append(items, "Comparison with earlier reports: not run. "+inert.Code(p.Comparison.Reason))
	}
	return items
}
