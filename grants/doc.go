// Package grants holds the words that the worker and its clients share: events,
// outcomes and results. Like the packages under it, it imports no driver and
// reaches no server.
//
// [AppendMessage] turns a stream message into events, and [Decode] does the same
// for one JSON object. Neither fails: an event that cannot be understood comes
// back with its [Event.Flaw] set, because it still has to be parked.
package grants
