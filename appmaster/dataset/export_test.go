package dataset

// Tap calls f after each batch with the number of records so far. Unlike any public step
// that has the task, it keeps the dataset's partitioning.
func Tap[T any](d Dataset[T], f func(t *Task, seen int) error) Dataset[T] {
	return narrow(d, "tap", func(t *Task, in Batches[T], emit func([]T) error) error {
		seen := 0
		return in(func(batch []T) error {
			if err := emit(batch); err != nil {
				return err
			}
			seen += len(batch)
			return f(t, seen)
		})
	}).keepingKeys(d.shape)
}
