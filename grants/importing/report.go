package importing

// Report is what an import did, or would do.
type Report struct {
	// Repeats are rows that are in the file twice, and count once.
	Repeats int `json:"repeated_rows"`
	// Erased are the rows of erased users, which go under their pseudonyms unless their orders have receipts.
	Erased int `json:"rows_of_erased_users"`
	Counts
	Status
	OpenRewards []OpenReward `json:"open_rewards"`
}

// Status is how an import of either kind ended.
type Status struct {
	// Written is whether the database changed. Together with Problems, it
	// means that a rule came to be broken while the import ran.
	Written bool `json:"written"`
	// Problems keep the file from being imported. Warnings do not.
	Problems Findings `json:"problems"`
	Warnings Findings `json:"warnings"`
}

// Counts count what an import adds.
type Counts struct {
	NewRows     int `json:"new_rows"`
	NewReceipts int `json:"new_receipts"`
	// Revoked are the new rows whose order had been refunded here.
	Revoked int `json:"revoked_rows"`
	// SpentRows are the rows from before that have new spending.
	SpentRows int `json:"rows_with_new_spending"`
}

// OpenReward is a registration reward with a stock that is not used up.
type OpenReward struct {
	ItemID int64  `json:"item_id"`
	Name   string `json:"name"`
	Stock  int64  `json:"stock"`
	Left   int64  `json:"left"`
}
