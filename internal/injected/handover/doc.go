// Package handover keeps a unit that the process has gained from its controllers, until the
// informers have what the unit's last owner wrote. Package caches defines scopes, positions and marks.
//
//  1. A release carries the process's marks. It includes those of any release of that unit in the last retry period.
//  2. The new owner claims at once. It grants the unit once its positions have reached the marks, and 0.1 s later, when
//     the events are in the informers' stores; or after a retry period, with a warning. It passes over scopes that it does not
//     watch, or no longer does. After an informer has listed again, its position counts only a second later.
//  3. Some writes give no mark: a deletion, the removal of a last finalizer, an update that may take an object out of a
//     selector, and one whose answer is lost. The releasing process waits up to 0.2 s for the write's event. Failing that, its
//     release asks for a plain wait, until half a retry period after the write. At shutdown the informers have stopped,
//     so a last reconcile that deletes something causes that wait.
//  4. So does a release in the first half retry period of a process that may have replaced a crashed or unpatched one,
//     since it cannot know what that one wrote last; and any release of a process whose watches are neither JSON nor protobuf.
//  5. A release without marks, as of 0.2.0, causes a wait of half a retry period, unless it was there when the new owner
//     started. So does a StatefulSet's scale-down that removes an unpatched pod, and any gain of a process that follows no watch.
//  6. When the bucket count changes, the new buckets wait for the releases of the old.
//
// A mode whose retry period is short may allow longer than that in rules 1 and 2. A unit that is taken from a dead pod does not wait, since a lease duration has passed.
package handover
