import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.catalina.startup.Tomcat;

/**
 * Tomcat on the port that it prints, with three handlers that take turns. With -Droutes=N each is
 * reached by N different stacks.
 */
public class Store extends HttpServlet {
    static final int ROUTES = Integer.getInteger("routes", 1);
    static volatile Object sink;
    static int requests;

    static void catalogue() {
        for (int i = 0; i < 9_000; i++)
            sink = new byte[1000];
    }

    static void basket() {
        for (int i = 0; i < 1_000; i++)
            sink = new int[250];
    }

    static void export() {
        System.gc();
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response)
            throws IOException {
        int turn = ++requests;
        if (turn % 50 == 0)
            export();
        else if (turn % 2 == 0)
            catalogue();
        else
            basket();
        response.getWriter().write("ok");
    }

    /** Each bit of the route chooses the line of one call. */
    void follow(int route, HttpServletRequest request, HttpServletResponse response)
            throws IOException {
        if (route == 1)
            doGet(request, response);
        else if (route % 2 == 0)
            follow(route / 2, request, response);
        else
            follow(route / 2, request, response);
    }

    @Override
    protected void service(HttpServletRequest request, HttpServletResponse response)
            throws IOException {
        follow(ROUTES + ThreadLocalRandom.current().nextInt(ROUTES), request, response);
    }

    public static void main(String[] arguments) throws Exception {
        Tomcat tomcat = new Tomcat();
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        var context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "store", new Store());
        context.addServletMappingDecoded("/", "store");
        tomcat.start();
        System.out.println(tomcat.getConnector().getLocalPort());
        tomcat.getServer().await();
    }
}
