package grants

import "strings"

// PseudonymPrefix and 32 hexadecimal digits stand for an erased user's id, and for other ids that held it.
const PseudonymPrefix = "erased-"

// PseudonymBytes is the length of a pseudonym.
const PseudonymBytes = len(PseudonymPrefix) + 32

// IsPseudonym reports whether an id stands for an erased one.
func IsPseudonym(id string) bool {
	return len(id) == PseudonymBytes && strings.HasPrefix(id, PseudonymPrefix) && strings.Trim(id[len(PseudonymPrefix):], "0123456789abcdef") == ""
}

// Sent returns the event as it was sent, which differs if it concerns an erased user.
func (e *Event) Sent() *Event {
	if e.Original != nil {
		return e.Original
	}
	return e
}

// Strip drops the event's name and unknown fields, and writes its payload anew from the rest.
// One that could not be understood stays malformed, so that no retry guesses at it.
func (e *Event) Strip(ignored IgnoredFields) {
	unclear := e.Flaw != "" || e.StandIn() != nil || e.Ambiguity(ignored) != ""
	e.Name, e.ValidUntil = "", e.End(ignored)
	kept := *e
	if kept.doubts = nil; e.Flaw != "" {
		kept = Event{Type: e.Type, ID: e.ID, UID: e.UID, Campaign: e.Campaign, Source: e.Source}
		e.Flaw = "the event is malformed, and only its ids are kept, since its user was erased"
	}
	if e.Payload = kept.AppendJSON(nil); unclear {
		e.Payload = append([]byte(`{"v":"erased",`), e.Payload[1:]...)
	}
}

// publicID is the business id in a result. An upstream needs its own id to pay an
// order back, but not one that was made from the uid.
func (e *Event) publicID() string {
	if e.Original != nil && UpstreamGivesIDs(e.SourceName()) {
		return e.Original.ID
	}
	return e.BusinessID()
}

// UpstreamGivesIDs reports whether the business ids of a source come with its events.
func UpstreamGivesIDs(source string) bool {
	return source != TypeRegistration && source != TypeCampaign && source != TypeAdjustment && source != TypeExchange
}
