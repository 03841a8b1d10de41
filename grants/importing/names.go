package importing

// NameRow is one user of another system. Name is empty for one who has none.
type NameRow struct {
	Number    int
	UID, Name string
}

// NameFile is a file of names, and what was wrong with the rows that could not be read.
type NameFile struct {
	Name     string
	Rows     []NameRow
	Problems Findings
}

// NamesReport is what an import of names did, or would do.
type NamesReport struct {
	NewNames int `json:"new_names"`
	Nameless int `json:"nameless_rows"`
	Erased   int `json:"rows_of_erased_users"`
	Status
}
