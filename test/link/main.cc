extern "C" bool products_are_right();

int main() { return products_are_right() ? 0 : 1; }
