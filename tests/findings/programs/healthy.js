// An Express application that renders a page of products.
const app = require('express')();
const products = Array.from({length: 50000}, (_, id) => ({id, name: `product ${id}`, tags: ['new']}));

app.get('/', (request, response) => {
  const page = JSON.parse(JSON.stringify(products.slice(0, 50)));
  response.send(`${page.map(product => `<li>${product.name}`).join('')}ok`);
});
app.listen(Number(process.argv[2]), '127.0.0.1');
