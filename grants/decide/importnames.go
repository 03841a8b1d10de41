package decide

import (
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/importing"
)

// ImportedName is a name that a row of an import gives.
type ImportedName struct {
	UserName
	Row int
}

// ArrangeNames returns each user's name once, and tells the report of the rows
// that have no usable name, or contradict an earlier row.
func ArrangeNames(rows []importing.NameRow, report *importing.NamesReport) (names []ImportedName) {
	byUID, byKey := map[string]int{}, map[string]int{}
	for _, row := range rows {
		if row.Name == "" {
			report.Nameless++
			continue
		}
		name, err := NewUserName(row.UID, row.Name)
		user, repeated := byUID[row.UID]
		owner, taken := byKey[name.Key]
		switch {
		case err != nil:
			report.Problems.Addf(importing.InvalidRow, row.Number, "%v; change it, or leave it empty", err)
		case repeated && names[user].Name == name.Name:
		case repeated:
			report.Problems.Addf(importing.TwoNames, row.Number, "user %s is called %s here, but %s in row %d; keep one",
				grants.Quote(row.UID), grants.Quote(name.Name), grants.Quote(names[user].Name), names[user].Row)
		case taken:
			report.Problems.Addf(importing.NameTaken, row.Number, "%s is the same name as %s, which row %d gives to user %s; change one, or leave it empty",
				grants.Quote(name.Name), grants.Quote(names[owner].Name), names[owner].Row, grants.Quote(names[owner].UID))
		default:
			byUID[row.UID], byKey[name.Key] = len(names), len(names)
			names = append(names, ImportedName{name, row.Number})
		}
	}
	return names
}

// NewNames returns those of the arranged names that are to be set. Stored must hold every
// user who has one of their uids or keys. A user who has a name keeps it, since they may have paid for it.
func NewNames(names []ImportedName, stored []UserName, report *importing.NamesReport) (fresh []UserName) {
	current, owners := map[string]string{}, map[string]string{}
	for _, s := range stored {
		current[s.UID], owners[s.Key] = s.Name, s.UID
	}
	for _, n := range names {
		switch has, owner := current[n.UID], owners[n.Key]; {
		case has == n.Name:
		case has != "":
			report.Warnings.Addf(importing.NamedAlready, n.Row, "user %s is called %s here, and keeps that name in place of %s",
				grants.Quote(n.UID), grants.Quote(has), grants.Quote(n.Name))
		case owner != "":
			report.Problems.Addf(importing.NameTaken, n.Row, "the name %s belongs to user %s here; change it, or leave it empty", grants.Quote(n.Name), grants.Quote(owner))
		default:
			fresh = append(fresh, n.UserName)
		}
	}
	return fresh
}
