# Every run writes TensorBoard's files itself. The other options add a logger to that.
{}
