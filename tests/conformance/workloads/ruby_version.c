/* Preloaded before a Ruby 4.0 whose file has another number, so that it still reads its own. */
const int ruby_api_version[] = {4, 0, 0};
