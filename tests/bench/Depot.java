import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.catalina.startup.Tomcat;

/** Tomcat on the port that it prints. It allocates by hundreds of paths, and calls System.gc(). */
public class Depot extends HttpServlet {
    static volatile Object sink;

    static void route(int path) {
        if (path == 1)
            list();
        else if (path % 2 == 0)
            route(path / 2);
        else
            route(path / 2);
    }

    static void list() {
        sink = IntStream.range(0, 20_000).mapToObj(i -> "order " + i).collect(Collectors.toList());
        for (int i = 0; i < 500; i++)
            sink = String.format("%d of %s", i, "many");
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response)
            throws IOException {
        int path = ThreadLocalRandom.current().nextInt(128, 256);
        route(path);
        if (path == 128)
            System.gc();
        response.getWriter().write("ok");
    }

    public static void main(String[] arguments) throws Exception {
        Tomcat tomcat = new Tomcat();
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        var context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "depot", new Depot());
        context.addServletMappingDecoded("/", "depot");
        tomcat.start();
        System.out.println(tomcat.getConnector().getLocalPort());
        tomcat.getServer().await();
    }
}
