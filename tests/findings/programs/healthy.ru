# A Rack application that renders a page of products.
require "erb"
require "json"

PRODUCTS = Array.new(50_000) { |id| { id: id, name: "product #{id}", tags: ["new"] } }
PAGE = ERB.new("<% products.each do |p| %><li><%= p['name'] %><% end %>ok")
run ->(_) { [200, {}, [PAGE.result_with_hash(products: JSON.parse(PRODUCTS.first(50).to_json))]] }
