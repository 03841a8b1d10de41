package store

import "github.com/grantworker/grantworker/store/internal/ledger"

// GuessBlindly has the store take each boundary for new, until it has met it again. It must be idle.
func (s *Store) GuessBlindly() (undo func()) {
	usual := s.guesser
	s.guesser = ledger.NewGuesser()
	s.guesser.TrustAfter, s.guesser.Fewest = 0, 1
	return func() { s.guesser = usual }
}

// SearchBriefly stands for a server so slow that each search for blocked events runs out of time.
func (s *Store) SearchBriefly() { s.searchTime = 0 }
