// Package decide makes every decision about a backpack, in plain Go.
//
// It goes in three steps. [Batch.Needs] lists what has to be read. The store
// answers with [Facts]. [Plan.Decide] then gives each event its verdict and each
// request its answer, and collects what to write. Settling writes the plan, and
// a preview throws it away. What a refund needs shows only in its order, so
// deciding may ask for further facts on the way.
//
// Every change to a backpack is a [Line] of an [Entry], made by one of two
// functions: give adds a backpack row, and draw takes units from one or puts them
// back. A new rule is a new way of calling those.
package decide
